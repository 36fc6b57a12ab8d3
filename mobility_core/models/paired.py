"""Translators that are fitted to one pair of groups: the source group's windows, and the target group's."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.arrays import Array, Bools, Ints
from mobility_core.errors import SettingsError
from mobility_core.models.base import Run, S, State, Translations, Translator
from mobility_core.models.own.entries import entry_of
from mobility_core.models.paths import start_of
from mobility_core.models.rare_moves import MoveCounts, count_moves
from mobility_core.models.store import SavedModel, fit_and_save
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.linking import window_ends
from mobility_core.traces.links import Links
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Pair
from mobility_core.traces.split import TRAIN, VALIDATION


@dataclass(frozen=True)
class Corpus:
    """All that a translator may learn from."""

    train: Pairs
    validation: Pairs  # only to stop and to tune
    travelled: Callable[[], Ints]  # reads the (n, 1 + horizon) training windows of the target group, linked or not


class PairTranslator(Translator[S]):
    """A translator from one group to one other. A subclass that learns more extends `state` and `restore`."""

    known: Bools  # (locations,) whether training saw enough windows start there

    @abstractmethod
    def fit(self, corpus: Corpus, run: Run) -> None:
        """Learn from the corpus, and set `known`."""

    def knows(self, starts: Ints) -> Bools:
        return self.known[starts]

    def state(self) -> State:
        return {"known": self.known}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.known = state["known"]

    def starts_of(self, windows: Ints) -> Bools:
        """(locations,) whether any of the (n, 1 + horizon) windows starts there."""
        return np.bincount(start_of(windows), minlength=self.domain.size) > 0

    def common_starts(self, pairs: Pairs) -> Bools:
        """(locations,) whether pairs start there that have at least `domain.min_users` users on each side."""
        starts = count_linked(pairs.source[:, :1], pairs, self.domain.min_users).keys
        return np.isin(np.arange(self.domain.size), starts)


def count_linked(keys: Ints, pairs: Pairs, min_users: int) -> MoveCounts:
    """As `count_moves`, of (pairs, steps) keys that both users of a pair have a part in. The lower count holds."""
    _, steps = keys.shape
    by_source = count_moves(keys.ravel(), pairs.user.repeat(steps), min_users)
    by_target = count_moves(keys.ravel(), pairs.partner.repeat(steps), min_users)
    common, in_source, in_target = np.intersect1d(by_source.keys, by_target.keys, return_indices=True)
    return MoveCounts(keys=common, counts=np.minimum(by_source.counts[in_source], by_target.counts[in_target]))


def unrated(paths: Ints) -> Translations:
    """The answer of a model that gives (n, horizon) paths but no probabilities."""
    return Translations(locations=paths, probabilities=np.full(paths.shape, np.nan, np.float32))


def train_translator(
    name: str,
    dataset: Dataset,
    links: Links,
    pair: Pair,
    settings: Mapping[str, Any] | None,
    folder: Path,
    checkpoint: Path | None = None,
) -> SavedModel:
    """Fit a model to the linked windows of a pair of groups, and write it to the new folder."""
    corpus = read_corpus(dataset, links, pair)
    return fit_translator(name, dataset, corpus, pair, settings, folder, checkpoint)


def fit_translator(
    name: str,
    dataset: Dataset,
    corpus: Corpus,
    pair: Pair,
    settings: Mapping[str, Any] | None,
    folder: Path,
    checkpoint: Path | None = None,
) -> SavedModel:
    """Fit a model to a corpus, and write it to the new folder."""
    if not entry_of(name, settings).per_pair:
        raise SettingsError(f"{name} is fitted once to all the traces, not to a pair of groups. Put it under models.")

    def fit(model: PairTranslator[Any], run: Run) -> None:
        model.fit(corpus, run)

    return fit_and_save(name, dataset, settings, folder, fit, pair=pair, checkpoint=checkpoint)


def read_corpus(dataset: Dataset, links: Links, pair: Pair) -> Corpus:
    """The corpus of a pair of groups, which holds nothing of the test split."""
    train = links.read(pair, TRAIN)
    _, target_group = train.groups
    return Corpus(
        train=train,
        validation=links.read(pair, VALIDATION),
        travelled=partial(_training_windows, dataset, target_group, links.horizon),
    )


def _training_windows(dataset: Dataset, group: int, horizon: int) -> Ints:
    """(n, 1 + horizon) every gap-free window of a group in the training split."""
    windows = []
    for shard in dataset.shards:
        traces = read_traces(shard, dataset.domain, within=False)
        last_rows = window_ends(traces, [group], horizon)
        in_training = traces.split[last_rows] == TRAIN
        windows.append(traces.windows(last_rows[in_training], 1 + horizon))
    return np.concatenate(windows)

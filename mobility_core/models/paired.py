"""Translators that are fitted to one pair of groups."""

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
from mobility_core.models.catalog import entry
from mobility_core.models.store import SavedModel, fit_and_save
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.linking import Links, Pair, window_ends
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TRAIN, VALIDATION


@dataclass(frozen=True)
class Corpus:
    """All that a translator may learn from."""

    train: Pairs
    validation: Pairs  # only to stop and to tune
    travelled: Callable[[], Ints]  # (n, 1 + horizon) every training window of the target group, linked or not


class PairTranslator(Translator[S]):
    """Its `state` is the dictionary `learned`, in which `known` marks the start locations seen in training."""

    learned: State

    @abstractmethod
    def fit(self, corpus: Corpus, run: Run) -> None:
        """Fill `learned`."""

    def knows(self, starts: Ints) -> Bools:
        known: Bools = self.learned["known"][starts]
        return known

    def state(self) -> State:
        return self.learned

    def restore(self, state: Mapping[str, Array]) -> None:
        self.learned = dict(state)

    def starts_of(self, windows: Ints) -> Bools:
        """(locations,) whether any of the windows starts there."""
        return np.bincount(windows[:, 0], minlength=self.domain.size) > 0


def train_translator(
    name: str,
    dataset: Dataset,
    links: Links,
    pair: Pair,
    settings: Mapping[str, Any] | None,
    folder: Path,
    checkpoint: Path | None = None,
) -> SavedModel:
    """Fit a model to the linked windows of a pair of groups. It sees none of the test split."""
    return fit_translator(name, dataset, read_corpus(dataset, links, pair), pair, settings, folder, checkpoint)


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
    if not entry(name).per_pair:
        raise SettingsError(f"{name} is fitted once to all the traces, and not to a pair of groups.")
    return fit_and_save(
        name, dataset, settings, folder, lambda model, run: model.fit(corpus, run), pair=pair, checkpoint=checkpoint
    )


def read_corpus(dataset: Dataset, links: Links, pair: Pair) -> Corpus:
    train = links.read(pair, TRAIN)
    return Corpus(train, links.read(pair, VALIDATION), partial(_travelled, dataset, train.groups[1], links.horizon))


def unrated(paths: Ints) -> Translations:
    """The answer of a model that has no probabilities."""
    return Translations(paths, np.full(paths.shape, np.nan, np.float32))


def _travelled(dataset: Dataset, group: int, horizon: int) -> Ints:
    windows = []
    for shard in dataset.shards:
        traces = read_traces(shard, dataset.domain, within=False)
        last = window_ends(traces, [group], horizon)
        windows.append(traces.windows(last[traces.split[last] == TRAIN], 1 + horizon))
    return np.concatenate(windows)

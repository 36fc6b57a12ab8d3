"""A study of translation from start locations where, as far as the models know, the two groups never met."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints
from mobility_core.errors import DataError
from mobility_core.evaluation.translation import summarize_translations
from mobility_core.files import scratch_folder
from mobility_core.models.base import Predictor, Run
from mobility_core.models.own.entries import entry_of
from mobility_core.models.paired import Corpus, fit_translator, read_corpus
from mobility_core.models.store import fit_and_save
from mobility_core.privacy import publish
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Pair
from mobility_core.traces.split import TEST

_WITHHOLD_EVERY = 4  # one start location in this many is withheld, so that busy and rare ones are both among them


def withheld_starts(
    dataset: Dataset,
    links: Links,
    pair: Pair,
    model_settings: Mapping[str, Mapping[str, Any] | None],
    work: Path,
    min_count: int,
) -> dict[str, Any]:
    """`rows` of `model` and its accuracies on the test pairs from the withheld starts, for each translator named.

    Each is fitted afresh. One that learns from linked pairs gets none from those starts. One that learns from traces
    gets no step of the source group there, so it cannot find the meetings either. The target group's own steps stay.
    """
    whole_corpus = read_corpus(dataset, links, pair)
    starts = _starts_by_frequency(whole_corpus.train)
    withheld = starts[1::_WITHHOLD_EVERY]  # the busiest start always stays
    corpus = _without_starts(whole_corpus, withheld)
    all_test_pairs = links.read(pair, TEST)
    test = all_test_pairs[_starts_at(all_test_pairs, withheld)]
    source_group, target_group = pair
    if not len(test) or not len(corpus.validation):
        raise DataError(
            f"{source_group} and {target_group} meet at {len(starts):,} locations in training, too few to withhold "
            "some and still validate and test. Add data, or remove the study."
        )

    fit_to_traces = partial(_fit_without_steps_at, dataset, source_group, withheld)
    entries = {name: entry_of(name, settings) for name, settings in model_settings.items()}
    translators = {name: settings for name, settings in model_settings.items() if entries[name].translates}
    rows = []
    with scratch_folder("withheld", work) as folder:
        for name, settings in translators.items():
            if entries[name].per_pair:
                saved = fit_translator(name, dataset, corpus, pair, settings, folder / name)
            else:
                saved = fit_and_save(name, dataset, settings, folder / name, fit_to_traces)
            paths, _ = saved.model.translate(test.sources)
            rows.append({"model": name, **summarize_translations(name, paths, test)})
    published = _published(rows, test, min_count)
    return {"pair": list(pair), "starts": len(starts), "withheld_starts": len(withheld), "rows": published}


def _starts_by_frequency(pairs: Pairs) -> Ints:
    """The locations at which the pairs start, the busiest first."""
    starts, counts = np.unique(pairs.sources.start, return_counts=True)
    return starts[np.argsort(-counts, kind="stable")]


def _starts_at(pairs: Pairs, locations: Ints) -> Bools:
    return np.isin(pairs.sources.start, locations)


def _without_starts(corpus: Corpus, locations: Ints) -> Corpus:
    train = corpus.train[~_starts_at(corpus.train, locations)]
    validation = corpus.validation[~_starts_at(corpus.validation, locations)]
    return replace(corpus, train=train, validation=validation)


def _fit_without_steps_at(dataset: Dataset, group: str, locations: Ints, model: Predictor[Any], run: Run) -> None:
    """Fit a model to the training traces, less the steps that the group spent at the locations."""
    traces = dataset.training_traces()
    trip_is_of_group = traces.group == dataset.domain.groups.index(group)
    is_hidden = np.repeat(trip_is_of_group, traces.lengths) & np.isin(traces.location, locations)
    model.fit(traces.where(~is_hidden), run)


def _published(rows: list[dict[str, Any]], test: Pairs, min_count: int) -> list[dict[str, Any]]:
    """The rows with their numbers of `users` and `partners`. If either are too few, every figure is None."""
    table = pd.DataFrame(rows)
    figures = [column for column in table.columns if column not in ("model", "examples")]
    table = table.assign(users=len(np.unique(test.user)), partners=len(np.unique(test.partner)))
    table = publish(table, min_count, ["users", "partners"], counts=["examples"], figures=figures)
    published: list[dict[str, Any]] = json.loads(table.to_json(orient="records"))
    return published

"""Next-location models compared on the same test examples.

The papers' examples are the steps that follow a whole window. Serving asks about every next step, so there are figures
on both.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.evaluation import errors, strata
from mobility_core.evaluation.bootstrap import MetricSums, MetricValues, People, published
from mobility_core.evaluation.example_scores import measure, select
from mobility_core.evaluation.history_length import history_figures, history_strata
from mobility_core.evaluation.hits import TOP
from mobility_core.evaluation.next_place import next_place_figures, sum_next_places
from mobility_core.evaluation.novelty import TrainingWindows, training_windows
from mobility_core.evaluation.place_counts import PlaceCounts, count_places
from mobility_core.evaluation.result import Evaluation, merge_served, served_forms, with_served_forms
from mobility_core.evaluation.sample import ALL_STEPS_ROWS, NEXT_PLACE_ROWS, RowSample
from mobility_core.evaluation.selection import best_baseline, entries_of
from mobility_core.evaluation.strata import MOVES, Strata
from mobility_core.evaluation.validation_accuracy import validate_next_location
from mobility_core.execution.shards import map_shards
from mobility_core.models.store import SavedModel
from mobility_core.places import geometry
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.split import TEST
from mobility_core.traces.traces import Queries, Traces

NOVELTY = "window"  # the dimension that tells whether a window occurs in training
_ERROR_METRICS = {1: "error_km", TOP: "error_km_top3"}  # by the number of answers that count
_ALL_STEPS_NAMES = {  # in the summary, of the metrics that are also taken on all next steps
    "accuracy": "accuracy_all_steps",
    "accuracy_top3": "accuracy_all_steps_top3",
    "stated_probability": "stated_probability_all_steps",
}


@dataclass(frozen=True)
class _TestSums:
    """All that is kept of a shard's test examples. Those of the shards add up to those of the whole."""

    after_windows: MetricSums
    all_steps: MetricSums
    next_places: MetricSums
    calibration: pd.DataFrame  # on all next steps
    misses: pd.DataFrame  # after whole windows. It is empty unless there are both a network and a baseline

    def __add__(self, other: "_TestSums") -> "_TestSums":
        return _TestSums(
            after_windows=self.after_windows + other.after_windows,
            all_steps=self.all_steps + other.all_steps,
            next_places=self.next_places + other.next_places,
            calibration=self.calibration + other.calibration,
            misses=self.misses + other.misses,
        )


class _Shared(NamedTuple):
    """What is worked out from all the shards before any one is evaluated."""

    baseline: str | None
    training_windows: TrainingWindows
    place_counts: PlaceCounts
    step_sample: RowSample
    next_place_sample: RowSample


def evaluate(dataset: Dataset, models: Mapping[str, SavedModel], min_count: int) -> Evaluation:
    """A gain is a model's accuracy less that of the baseline that did best on the validation examples."""
    dataset.require_examples()
    validation_accuracy = validate_next_location(dataset, with_served_forms(models)).accuracy
    baseline = best_baseline(validation_accuracy, entries_of(models))
    return compare(dataset, models, baseline, min_count, validation_accuracy)


def compare(
    dataset: Dataset,
    models: Mapping[str, SavedModel],
    baseline: str | None,
    min_count: int,
    validation_accuracy: Mapping[str, float] | None = None,
) -> Evaluation:
    """The figures on the test examples, with gains over the model that is named as the `baseline`."""
    served = served_forms(models)
    sums = _sum_shards(dataset, models, baseline)

    tables = {
        "strata": sums.after_windows.table(min_count, without=served),
        "history": sums.all_steps.table(min_count, without=served),
        "next_place": sums.next_places.table(min_count),
        "calibration": errors.published_calibration(sums.calibration, min_count),
    }
    if not sums.misses.empty:
        tables["misses"] = errors.published_misses(sums.misses, min_count)

    summary = {}
    for name in (*models, *served):
        summary[name] = _main_figures(sums, name, baseline)
        if validation_accuracy is not None:
            summary[name]["accuracy_validation"] = validation_accuracy[name]
    for name in models:
        summary[name] |= published(tables["strata"], name, "accuracy", MOVES).named("accuracy_moves")
        summary[name]["calibration_error"] = errors.calibration_error(sums.calibration.loc[[name]])
        summary[name] |= history_figures(tables["history"], name)
        summary[name] |= next_place_figures(tables["next_place"], name)
    return Evaluation(merge_served(summary, models), tables, sums.after_windows.count_parties())


def _main_figures(sums: _TestSums, model: str, baseline: str | None) -> dict[str, Any]:
    """Those of all the test examples, which are never withheld."""
    figures: dict[str, Any] = {}
    for metric, name in _ALL_STEPS_NAMES.items():
        figures |= sums.all_steps.mean(model, metric).named(name)
    figures["examples_all_steps"] = sums.all_steps.count_examples()
    figures |= sums.after_windows.summary(model)
    if baseline:
        figures |= sums.all_steps.gain(model, baseline, "accuracy").named("gain_all_steps")
        figures |= sums.after_windows.gain(model, baseline, "accuracy").named("gain")
    return figures


def _sum_shards(dataset: Dataset, models: Mapping[str, SavedModel], baseline: str | None) -> _TestSums:
    test_share = dataset.settings.split.test
    with training_windows(dataset) as windows:
        shared = _Shared(
            baseline=baseline,
            training_windows=windows,
            place_counts=count_places(dataset),
            step_sample=RowSample.of(dataset, test_share, ALL_STEPS_ROWS),
            next_place_sample=RowSample.of(dataset, test_share, NEXT_PLACE_ROWS),
        )
        return reduce(add, map_shards(partial(_sum_shard, dataset, models, shared), dataset.shards))


def _sum_shard(dataset: Dataset, models: Mapping[str, SavedModel], shared: _Shared, shard: Path) -> _TestSums:
    domain = dataset.domain
    traces = read_traces(shard, domain)
    window_ends = traces.examples(domain.window, TEST)
    any_steps = shared.step_sample.keep(traces, traces.examples(window=1, split=TEST))

    last = np.union1d(window_ends, any_steps)  # so that a row of both kinds is asked once
    after_windows = {}
    all_steps = {}
    for name, saved in with_served_forms(models).items():
        scores = measure(saved.model, Queries.of(traces, last), traces.location[last + 1], domain.points)
        after_windows[name] = select(scores, np.searchsorted(last, window_ends))
        main_scores = {metric: scores[metric] for metric in _ALL_STEPS_NAMES}
        all_steps[name] = select(main_scores, np.searchsorted(last, any_steps))

    window_people = People.at(traces, window_ends)
    step_people = People.at(traces, any_steps)
    window_strata = _stratify(dataset, traces, window_ends, shared.training_windows)
    calibrations = [
        errors.calibration(name, all_steps[name]["stated_probability"], all_steps[name]["accuracy"], step_people.user)
        for name in models
    ]
    networks = [name for name, saved in models.items() if saved.entry.network]
    resolution_km = dataset.settings.discretize.resolution_km
    return _TestSums(
        after_windows=MetricSums.of(window_people, window_strata, after_windows),
        all_steps=MetricSums.of(step_people, history_strata(traces, any_steps), all_steps),
        next_places=sum_next_places(models, shared.place_counts, traces, shared.next_place_sample),
        calibration=pd.concat(calibrations),
        misses=_misses(after_windows, window_people.user, networks, shared.baseline, resolution_km),
    )


def _stratify(dataset: Dataset, traces: Traces, last: Ints, trained_on: TrainingWindows) -> dict[str, Strata]:
    """In each dimension, the stratum of each example whose window ends at one of the rows `last`."""
    domain = dataset.domain
    windows = traces.windows(last, domain.window)
    answers = traces.location[last + 1]
    events = dataset.locations["events"].to_numpy()
    return {
        "travelled_distance": strata.travelled_distance(geometry.travelled_km(domain.points[windows])),
        "radius_of_gyration": strata.radius_of_gyration(geometry.radius_of_gyration_km(domain.points, windows)),
        "hour": strata.hour_of_day(domain.clock.hour(traces.step[last + 1])),
        "location_frequency": strata.location_frequency(events[answers] / events.sum()),
        MOVES.dimension: strata.flagged(answers != traces.location[last], no="stays", yes=MOVES.label),
        NOVELTY: strata.flagged(trained_on.contain(windows), no="not seen in training", yes="seen in training"),
    }


def _misses(
    values: MetricValues, user: Ints, networks: list[str], baseline: str | None, resolution_km: float
) -> pd.DataFrame:
    """Each network against the baseline, by the first answer and by the top three."""
    if not baseline or not networks:
        return pd.DataFrame()
    tables = []
    for network in networks:
        for top, metric in _ERROR_METRICS.items():
            network_km = values[network][metric]
            baseline_km = values[baseline][metric]
            tables.append(errors.shared_misses(network, baseline, top, network_km, baseline_km, user, resolution_km))
    return pd.concat(tables)

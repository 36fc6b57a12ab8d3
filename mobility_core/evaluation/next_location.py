"""Next-location models compared on the same test examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats, Ints, distinct, hash_integers
from mobility_core.evaluation import errors, strata
from mobility_core.evaluation.bootstrap import MetricSums, MetricValues
from mobility_core.evaluation.history_length import history_figures, sum_by_history
from mobility_core.evaluation.hits import TOP
from mobility_core.evaluation.next_place import next_place_figures, sum_next_places
from mobility_core.evaluation.novelty import TrainingWindows, training_windows
from mobility_core.evaluation.place_counts import PlaceCounts, count_places
from mobility_core.evaluation.result import Evaluation
from mobility_core.evaluation.sample import RowSample
from mobility_core.evaluation.selection import best_baseline
from mobility_core.evaluation.strata import MOVES, Strata
from mobility_core.evaluation.validation_accuracy import validate_next_location
from mobility_core.execution.shards import map_shards
from mobility_core.models.base import Predictor
from mobility_core.models.ranking import predict, rank_of, top
from mobility_core.models.store import SavedModel
from mobility_core.places import geometry
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.split import TEST
from mobility_core.traces.traces import Queries, Traces

_ERROR_METRICS = {1: "error_km", TOP: "error_km_top3"}  # by the number of answers that count
_SUM_DECIMALS = 3  # in the tables of sums


class ExampleScores(NamedTuple):
    """How one model did on each example."""

    metrics: dict[str, Array]  # metric -> (examples,)
    confidence: Floats  # (examples,) the probability of the first answer


@dataclass(frozen=True)
class _TestSums:
    """All that is kept of a shard's test examples. Those of the shards add up to those of the whole."""

    metrics: MetricSums
    by_history: MetricSums  # of a sample of all next steps
    next_places: MetricSums  # of a sample of the steps that have a next place
    tables: dict[str, pd.DataFrame]  # `calibration`, and `misses` if there are both a network and a baseline

    def __add__(self, other: "_TestSums") -> "_TestSums":
        tables = {name: table + other.tables[name] for name, table in self.tables.items()}
        return _TestSums(
            metrics=self.metrics + other.metrics,
            by_history=self.by_history + other.by_history,
            next_places=self.next_places + other.next_places,
            tables=tables,
        )


class _Shared(NamedTuple):
    """What is worked out from all the shards before any one is evaluated."""

    baseline: str | None
    trained_on: TrainingWindows
    place_counts: PlaceCounts
    sample: RowSample


def evaluate(dataset: Dataset, models: Mapping[str, SavedModel], min_count: int) -> Evaluation:
    """`gain` is a model's accuracy less that of the baseline that did best on the validation examples."""
    dataset.require_examples()
    validation_accuracy = validate_next_location(dataset, models).accuracy
    baseline = best_baseline(validation_accuracy, {name: saved.entry for name, saved in models.items()})
    with training_windows(dataset) as trained_on:
        shared = _Shared(baseline, trained_on, count_places(dataset), RowSample.of(dataset))
        sums = reduce(add, map_shards(partial(_evaluate_shard, dataset, models, shared), dataset.shards))

    tables = {
        "strata": sums.metrics.table(min_count),
        "history": sums.by_history.table(min_count),
        "next_place": sums.next_places.table(min_count),
    }
    for name, table in sums.tables.items():
        tables[name] = table.round(_SUM_DECIMALS).reset_index()

    summary = {}
    for name in models:
        figures = sums.metrics.summary(name)
        figures |= sums.metrics.mean(name, "accuracy", MOVES).named("accuracy_moves")
        figures["calibration_error"] = errors.calibration_error(sums.tables["calibration"].loc[[name]])
        figures["accuracy_validation"] = validation_accuracy[name]
        if baseline:
            figures |= sums.metrics.gain(name, baseline, "accuracy").named("gain")
        figures |= history_figures(tables["history"], name)
        figures |= next_place_figures(tables["next_place"], name)
        summary[name] = figures
    return Evaluation(summary, tables)


def measure(model: Predictor[Any], queries: Queries, answers: Ints, points: Floats) -> ExampleScores:
    """Score a model against the (queries,) true locations. `points` are the (locations, 3) positions."""
    # Examples with the same probabilities and the same answer score alike, so only the first of each is worked out.
    alike = distinct(hash_integers(model.keys(queries)) + answers.astype(np.uint64))
    scores = _score(model, queries[alike.first], answers[alike.first], points)
    metrics = {name: values[alike.inverse] for name, values in scores.metrics.items()}
    return ExampleScores(metrics, scores.confidence[alike.inverse])


def _score(model: Predictor[Any], queries: Queries, answers: Ints, points: Floats) -> ExampleScores:
    top_locations = np.empty((len(queries), min(TOP, len(points))), np.int32)
    confidence = np.empty(len(queries))
    rank = np.empty(len(queries), np.int32)
    for batch, probabilities in predict(model, queries):
        ranked = top(probabilities, TOP)
        top_locations[batch] = ranked.locations
        confidence[batch] = ranked.probabilities.max(axis=1)
        rank[batch] = rank_of(probabilities, answers[batch])
    km_by_rank = geometry.distance_km(points[top_locations], points[answers, None])
    metrics = {
        "accuracy": rank == 1,
        "accuracy_top3": rank <= TOP,
        "mrr": 1 / rank,
        "error_km": km_by_rank[:, 0],  # of the first answer
        "error_km_top3": km_by_rank.min(axis=1),
    }
    return ExampleScores(metrics, confidence)


def _evaluate_shard(dataset: Dataset, models: Mapping[str, SavedModel], shared: _Shared, shard: Path) -> _TestSums:
    domain = dataset.domain
    traces = read_traces(shard, domain)
    last = traces.examples(domain.window, TEST)
    queries = Queries.of(traces, last)
    answers = traces.location[last + 1]
    dimensions = _stratify(dataset, traces, last, shared.trained_on)

    values = {}
    calibrations = []
    for name, saved in models.items():
        scores = measure(saved.model, queries, answers, domain.points)
        values[name] = scores.metrics
        calibrations.append(errors.calibration(name, scores.confidence, scores.metrics["accuracy"]))
    tables = {"calibration": pd.concat(calibrations)}

    networks = [name for name, saved in models.items() if saved.entry.network]
    if shared.baseline and networks:
        tables["misses"] = _misses(values, networks, shared.baseline, dataset.settings.discretize.resolution_km)
    user = traces.user[traces.trip(last)]
    return _TestSums(
        metrics=MetricSums.of(user, dimensions, values),
        by_history=sum_by_history(models, traces, shared.sample),
        next_places=sum_next_places(models, shared.place_counts, traces, shared.sample),
        tables=tables,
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
        "window": strata.flagged(trained_on.contain(windows), no="not seen in training", yes="seen in training"),
    }


def _misses(values: MetricValues, networks: list[str], baseline: str, resolution_km: float) -> pd.DataFrame:
    """Each network against the baseline, by the first answer and by the top three."""
    tables = []
    for network in networks:
        for answers, metric in _ERROR_METRICS.items():
            network_km = values[network][metric]
            baseline_km = values[baseline][metric]
            tables.append(errors.shared_misses(network, baseline, answers, network_km, baseline_km, resolution_km))
    return pd.concat(tables)

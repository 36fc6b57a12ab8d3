"""Next-location models compared on the same test examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats, Ints, distinct, hash_integers
from mobility_core.evaluation import errors, strata
from mobility_core.evaluation.contest import next_location_contest
from mobility_core.evaluation.novelty import TrainingWindows, training_windows
from mobility_core.evaluation.tally import Measure, Tally, with_interval
from mobility_core.execution.shards import map_shards
from mobility_core.models.base import Predictor
from mobility_core.models.ranking import predict, rank_of, top
from mobility_core.models.store import SavedModel
from mobility_core.places import geometry
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.split import TEST
from mobility_core.traces.traces import Queries

MOVES = ("movement", "moves")


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, dict[str, Any]]  # model -> metric -> value
    tables: dict[str, pd.DataFrame]  # strata, calibration, misses


def evaluate(dataset: Dataset, models: Mapping[str, SavedModel], min_count: int) -> Evaluation:
    """`gain` is a model's accuracy less that of the baseline that did best on the validation examples."""
    dataset.require_examples()
    validation = next_location_contest(dataset, models).accuracy
    baselines = [name for name in models if not models[name].entry.network]
    rival = max(baselines, key=validation.__getitem__, default=None)
    with training_windows(dataset) as trained_on:
        results = map_shards(partial(_evaluate_shard, dataset, models, rival, trained_on), dataset.shards)
        tally, tables = next(results)
        for more, more_tables in results:
            tally, tables = tally + more, {name: tables[name] + more_tables[name] for name in tables}

    summary = {}
    for name in models:
        summary[name] = tally.summary(name) | with_interval("accuracy_moves", tally.mean((name, "accuracy"), MOVES))
        summary[name]["calibration_error"] = errors.calibration_error(tables["calibration"].loc[[name]])
        summary[name]["accuracy_validation"] = validation[name]
        if rival:
            summary[name] |= with_interval("gain", tally.mean((name, "accuracy"), minus=(rival, "accuracy")))
    flat = {name: table.round(3).reset_index() for name, table in tables.items()}
    return Evaluation(summary, {"strata": tally.table(min_count), **flat})


def measure(model: Predictor[Any], queries: Queries, answers: Ints, points: Floats) -> tuple[dict[str, Array], Floats]:
    """Each example's value of each metric, and the probability of its first answer."""
    first, kind = distinct(hash_integers(model.keys(queries)) + answers.astype(np.uint64))
    queries, answers = queries[first], answers[first]
    best = np.empty((len(queries), min(3, len(points))), np.int32)
    confidence, rank = np.empty(best.shape), np.empty(len(queries), np.int32)
    for batch, probabilities in predict(model, queries):
        best[batch], confidence[batch] = top(probabilities, 3)
        rank[batch] = rank_of(probabilities, answers[batch])
    km = geometry.distance_km(points[best], points[answers, None])
    metrics = {"accuracy": rank == 1, "accuracy_top3": rank <= 3, "mrr": 1 / rank}
    metrics |= {"error_km": km[:, 0], "error_km_top3": km.min(axis=1)}
    return {name: values[kind] for name, values in metrics.items()}, confidence[kind, 0]


def _evaluate_shard(
    dataset: Dataset, models: Mapping[str, SavedModel], rival: str | None, trained_on: TrainingWindows, shard: Path
) -> tuple[Tally, dict[str, pd.DataFrame]]:
    domain, events = dataset.domain, dataset.locations["events"].to_numpy()
    traces = read_traces(shard, domain, any(saved.model.reads_within for saved in models.values()))
    last = traces.examples(domain.window, TEST)
    windows, answers = traces.windows(last, domain.window), traces.location[last + 1]
    dimensions = {
        "travelled_distance": strata.travelled_distance(geometry.travelled_km(domain.points[windows])),
        "radius_of_gyration": strata.radius_of_gyration(geometry.radius_of_gyration_km(domain.points, windows)),
        "hour": strata.counted(domain.clock.hour(traces.step[last + 1]), 24),
        "location_frequency": strata.location_frequency(events[answers] / events.sum()),
        "movement": strata.flagged(answers != windows[:, -1], "stays", "moves"),
        "window": strata.flagged(trained_on.contain(windows), "not seen in training", "seen in training"),
    }

    values: dict[Measure, Array] = {}
    calibration = []
    for name, saved in models.items():
        metrics, confidence = measure(saved.model, Queries.of(traces, last), answers, domain.points)
        values |= {(name, metric): value for metric, value in metrics.items()}
        calibration.append(errors.calibration(name, confidence, metrics["accuracy"]))
    tables = {"calibration": pd.concat(calibration)}

    resolution_km = dataset.settings.discretize.resolution_km
    if rival and (networks := [name for name in models if models[name].entry.network]):
        tables["misses"] = pd.concat(
            errors.shared_misses(name, rival, k, values[name, metric], values[rival, metric], resolution_km)
            for name in networks
            for k, metric in ((1, "error_km"), (3, "error_km_top3"))
        )
    return Tally.of(traces.user[traces.trip(last)], dimensions, values), tables

"""How a next-location model does on each example."""

from typing import Any, TypeAlias

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, distinct, hash_integers
from mobility_core.evaluation.hits import TOP
from mobility_core.models.base import Predictor
from mobility_core.models.ranking import predict, rank_of, top
from mobility_core.places import geometry
from mobility_core.traces.traces import Queries

ExampleScores: TypeAlias = dict[str, Array]  # metric -> (examples,)


def measure(model: Predictor[Any], queries: Queries, answers: Ints, points: Floats) -> ExampleScores:
    """Score a model against the (queries,) true locations. `points` are the (locations, 3) positions."""
    # Examples with the same probabilities and the same answer score alike, so only the first of each is worked out.
    alike = distinct(hash_integers(model.keys(queries)) + answers.astype(np.uint64))
    scores = _score(model, queries[alike.first], answers[alike.first], points)
    return select(scores, alike.inverse)


def select(scores: ExampleScores, examples: Ints) -> ExampleScores:
    return {metric: values[examples] for metric, values in scores.items()}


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
    return {
        "accuracy": rank == 1,
        "accuracy_top3": rank <= TOP,
        "mrr": 1 / rank,
        "error_km": km_by_rank[:, 0],  # of the first answer
        "error_km_top3": km_by_rank.min(axis=1),
        "stated_probability": confidence,  # of the first answer
    }

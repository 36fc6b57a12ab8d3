"""From probabilities to ranks. Of two equally probable locations, the one made first comes first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints, batches, distinct
from mobility_core.models.base import Predictor
from mobility_core.traces.traces import Queries

_BATCH_CELLS = 2**22  # probabilities held at once


class Ranked(NamedTuple):
    """The most probable locations of each query, in order."""

    locations: Ints  # (queries, k)
    probabilities: Floats  # (queries, k)


def predict(model: Predictor[Any], queries: Queries) -> Iterator[tuple[slice, Floats]]:
    """The probabilities of all the queries, a batch at a time."""
    for batch in batches(len(queries), int(np.clip(_BATCH_CELLS // model.domain.size, 16, 2048))):
        yield batch, model.probabilities(queries[batch])


def top(probabilities: Floats, k: int) -> Ranked:
    """The (n, k) most probable locations in order, and their probabilities. `k` is cut to the locations there are."""
    k = min(k, probabilities.shape[1])
    rows = np.arange(len(probabilities))
    best, values = np.empty((len(rows), k), np.int32), np.empty((len(rows), k), probabilities.dtype)
    for rank in range(k):  # for a small k, much faster than a partition, and exact about ties
        best[:, rank] = probabilities.argmax(axis=1)
        values[:, rank] = probabilities[rows, best[:, rank]]
        probabilities[rows, best[:, rank]] = -1
    probabilities[rows[:, None], best] = values
    return Ranked(best, values)


def best(model: Predictor[Any], queries: Queries, k: int) -> Ranked:
    """`top` for any number of queries."""
    k = min(k, model.domain.size)
    first, kind = distinct(model.keys(queries))
    locations, values = np.empty((len(first), k), np.int32), np.empty((len(first), k), np.float32)
    for batch, probabilities in predict(model, queries[first]):
        locations[batch], values[batch] = top(probabilities, k)
    return Ranked(locations[kind], values[kind])


def rank_of(probabilities: Floats, answers: Ints) -> Ints:
    """(n,) the place of each answer, from 1."""
    own = probabilities[np.arange(len(answers)), answers, None]
    earlier = np.arange(probabilities.shape[1], dtype=np.int32) < answers[:, None].astype(np.int32)
    ahead = (probabilities > own) | ((probabilities == own) & earlier)
    rank: Ints = 1 + np.bitwise_count(np.packbits(ahead, axis=1)).sum(axis=1, dtype=np.int32)
    return rank

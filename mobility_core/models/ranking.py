"""From probabilities to ranks. Of two equally probable locations, the one with the lower number comes first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, batches, distinct
from mobility_core.models.base import Predictor
from mobility_core.traces.traces import Queries

_BATCH_CELLS = 2**22  # probabilities held at once: 16 MB
_MIN_BATCH = 16  # queries, however many locations there are
_MAX_BATCH = 2048  # queries, however few locations there are
_TAKEN = -1  # below every probability


class Ranked(NamedTuple):
    """The most probable locations of each query, in order."""

    locations: Ints  # (queries, k)
    probabilities: Floats  # (queries, k)


def query_batches(count: int, locations: int) -> Iterator[slice]:
    """Batches whose probabilities take little memory."""
    return batches(count, int(np.clip(_BATCH_CELLS // locations, _MIN_BATCH, _MAX_BATCH)))


def predict(model: Predictor[Any], queries: Queries, next_place: bool = False) -> Iterator[tuple[slice, Floats]]:
    """Each batch of the queries, with its (batch, locations) probabilities."""
    ask = model.next_place_probabilities if next_place else model.probabilities
    for batch in query_batches(len(queries), model.domain.size):
        yield batch, ask(queries[batch])


def top(probabilities: Floats, k: int) -> Ranked:
    """The `k` most probable of (n, locations), or all the locations if there are fewer.

    Taking the maximum `k` times is much faster than a partition for a small `k`, and is exact about ties. Each maximum
    is struck out of `probabilities`, and put back at the end.
    """
    count, size = probabilities.shape
    k = min(k, size)
    rows = np.arange(count)
    locations = np.empty((count, k), np.int32)
    highest = np.empty((count, k), probabilities.dtype)
    for rank in range(k):
        location = probabilities.argmax(axis=1)
        locations[:, rank] = location
        highest[:, rank] = probabilities[rows, location]
        probabilities[rows, location] = _TAKEN
    probabilities[rows[:, None], locations] = highest
    return Ranked(locations=locations, probabilities=highest)


def best(model: Predictor[Any], queries: Queries, k: int, next_place: bool = False) -> Ranked:
    """A model's `k` most probable locations for any number of queries. Queries with the same key are asked once."""
    k = min(k, model.domain.size)
    keys = distinct(np.arange(len(queries)) if next_place else model.keys(queries))
    asked = queries[keys.first]
    locations = np.empty((len(asked), k), np.int32)
    highest = np.empty((len(asked), k), np.float32)
    for batch, probabilities in predict(model, asked, next_place):
        ranked = top(probabilities, k)
        locations[batch] = ranked.locations
        highest[batch] = ranked.probabilities
    return Ranked(locations=locations[keys.inverse], probabilities=highest[keys.inverse])


def rank_of(probabilities: Floats, answers: Ints) -> Ints:
    """(n,) the rank, from 1, of each answer among its (n, locations) probabilities."""
    count, size = probabilities.shape
    of_answer = probabilities[np.arange(count), answers, None]
    has_lower_number = np.arange(size, dtype=np.int32) < answers[:, None].astype(np.int32)
    ranks_higher = (probabilities > of_answer) | ((probabilities == of_answer) & has_lower_number)
    return 1 + _count_in_rows(ranks_higher)


def _count_in_rows(marks: Bools) -> Ints:
    """`marks.sum(axis=1)`, but several times faster: it packs eight marks into a byte, and counts the bytes' bits."""
    packed = np.packbits(marks, axis=1)
    counts: Ints = np.bitwise_count(packed).sum(axis=1, dtype=np.int32)
    return counts

"""The two counting baselines of the next-place question. They are counted anew for each evaluation, and never serve."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints, expand_ranges
from mobility_core.execution.shards import map_shards
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Queries, Traces

_RULED_OUT = 0  # a score below all others


@dataclass(frozen=True, eq=False)
class PlaceCounts:
    """What the training rows hold. Those of the shards add up to those of the whole."""

    moves: Any  # a sparse (locations, locations) array, from a row's present place to the next row's other location
    visits: Ints  # (locations,) rows

    @classmethod
    def of(cls, traces: Traces, locations: int) -> Self:
        training = traces.where(traces.split == TRAIN)
        followed = np.delete(np.arange(len(training)), training.offsets[1:] - 1)  # all but each trip's last row
        origin = Queries.of(training, followed).present_place
        destination = training.location[followed + 1]
        is_move = origin != destination
        ones = np.ones(np.count_nonzero(is_move), np.int64)
        moves = sparse.csr_array((ones, (origin[is_move], destination[is_move])), shape=(locations, locations))
        return cls(moves=moves, visits=np.bincount(training.location, minlength=locations))

    def __add__(self, other: "PlaceCounts") -> "PlaceCounts":
        return PlaceCounts(moves=self.moves + other.moves, visits=self.visits + other.visits)

    def move_counts(self, queries: Queries) -> Floats:
        """(queries, locations) scores: how often the crowd moved there from the present place, and then popularity."""
        scores: Floats = self.moves[queries.present_place].toarray() + self._popularity
        scores[np.arange(len(queries)), queries.present_place] = _RULED_OUT
        return scores

    def popular_unvisited(self, queries: Queries) -> Floats:
        """(queries, locations) scores: popularity, with the places where this trip has been after all the others."""
        traces = queries.traces
        query, row = expand_ranges(traces.offsets[traces.trip(queries.last)], queries.last + 1)
        is_visited = np.zeros((len(queries), len(self.visits)), bool)
        is_visited[query, traces.location[row]] = True
        if traces.within is not None:
            is_visited[query, traces.within.last_location[row]] = True
            is_visited[query, traces.within.location_before[row]] = True
        scores: Floats = self._popularity + ~is_visited
        scores[np.arange(len(queries)), queries.present_place] = _RULED_OUT
        return scores

    @cached_property
    def _popularity(self) -> Floats:
        """(locations,) over zero and under one, so that it only breaks the ties of whole numbers."""
        popularity: Floats = (self.visits + 1) / (self.visits.sum() + 2)
        return popularity


def count_places(dataset: Dataset) -> PlaceCounts:
    return reduce(add, map_shards(partial(_count_shard, dataset.domain), dataset.shards))


def _count_shard(domain: Domain, shard: Path) -> PlaceCounts:
    return PlaceCounts.of(read_traces(shard, domain), domain.size)

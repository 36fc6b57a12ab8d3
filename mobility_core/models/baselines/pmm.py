"""`pmm`: the personal Markov model."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, batches, expand_ranges, hash_integers
from mobility_core.models.base import Run, State
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Traces


class PersonalMarkov(Stepwise[Section]):
    """Counts the user's own earlier transitions from the current location, and otherwise stays."""

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain.size)

    @property
    def order(self) -> int:
        return 1

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        query, successor = _own_transitions(queries, windows[:, -1])
        weight = 1 / (np.bincount(query, minlength=len(queries)) + 1)
        probabilities = stay_or_popular(windows[:, -1], self.popularity, weight)
        np.add.at(probabilities, (query, successor), weight[query].astype(np.float32))
        return probabilities

    def keys(self, queries: Queries) -> Array:
        """One step ahead, only the current location and what followed it matter."""
        keys = super().keys(queries)
        for batch in batches(len(queries), 4096):
            some = queries[batch]
            query, successor = _own_transitions(some, some.traces.location[some.last])
            np.add.at(keys[batch], query, hash_integers(successor))
        return np.where(queries.ahead == 1, keys, np.arange(len(queries), dtype=np.uint64))

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]


def _own_transitions(queries: Queries, origin: Ints) -> tuple[Ints, Ints]:
    """The steps that each query's user has so far taken from a location, as (the query, where they led)."""
    traces = queries.traces
    query, row = expand_ranges(traces.offsets[traces.first_trip[traces.trip(queries.last)]], queries.last)
    left_here = np.flatnonzero(traces.location[row] == origin[query])
    query, row = query[left_here], row[left_here] + 1
    unbroken = traces.run_length[row] > 1
    return query[unbroken], traces.location[row[unbroken]]

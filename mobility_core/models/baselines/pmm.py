"""`pmm`: the personal Markov model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, batches, expand_ranges, hash_integers
from mobility_core.models.base import Run, State
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Traces

_BATCH_QUERIES = 4096  # whose users' whole pasts are held at once


class PersonalMarkov(Stepwise[Section]):
    """Counts the user's own earlier transitions from the current location.

    The weight of one more transition goes to staying and to popular locations, so a user with no such past stays.
    """

    compared_whole = True

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain)

    @property
    def order(self) -> int:
        return 1

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        current = windows[:, -1]
        transitions = _own_transitions(queries, current)
        counts = np.bincount(transitions.query, minlength=len(queries))
        weight = 1 / (counts + 1)  # of one transition
        probabilities = stay_or_popular(current, self.popularity, weight)
        shares = weight[transitions.query].astype(np.float32)
        np.add.at(probabilities, (transitions.query, transitions.successor), shares)
        return probabilities

    def keys(self, queries: Queries) -> Array:
        """One step ahead, only the current location and what followed it matter. Further on, no key is shared."""
        keys = super().keys(queries)
        for batch in batches(len(queries), _BATCH_QUERIES):
            asked = queries[batch]
            transitions = _own_transitions(asked, asked.current_location)
            # A sum of hashes is the same in whatever order the transitions were made.
            np.add.at(keys[batch], transitions.query, hash_integers(transitions.successor))
        unshared_keys = np.arange(len(queries), dtype=np.uint64)
        return np.where(queries.ahead == 1, keys, unshared_keys)

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]


class _OwnTransitions(NamedTuple):
    query: Ints  # (transitions,) whose user made the transition
    successor: Ints  # (transitions,) the location that it led to


def _own_transitions(queries: Queries, origin: Ints) -> _OwnTransitions:
    """The transitions without a gap that each query's user has so far made from the (queries,) `origin`."""
    traces = queries.traces
    past = expand_ranges(traces.first_row_of_user(queries.last), queries.last)
    at_origin = np.flatnonzero(traces.location[past.member] == origin[past.owner])
    query = past.owner[at_origin]
    next_row = past.member[at_origin] + 1
    has_no_gap = traces.run_length[next_row] > 1
    return _OwnTransitions(query=query[has_no_gap], successor=traces.location[next_row[has_no_gap]])

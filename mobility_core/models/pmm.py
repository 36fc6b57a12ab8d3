"""`pmm`: the personal Markov model."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, spans
from mobility_core.models.base import Run, State
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Traces


class PersonalMarkov(Stepwise[Section]):
    """Counts the user's own earlier transitions from the current location, and otherwise stays."""

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain.size)

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        traces, current = queries.traces, windows[:, -1]
        first = traces.offsets[traces.first_trip[traces.trip(queries.last)]]
        query, row = spans(first, queries.last)
        left_here = traces.location[row] == current[query]
        query, row = query[left_here], row[left_here] + 1
        query, row = query[traces.run[row] > 1], row[traces.run[row] > 1]
        weight = 1 / (np.bincount(query, minlength=len(current)) + 1)
        probabilities = stay_or_popular(current, self.popularity, weight)
        np.add.at(probabilities, (query, traces.location[row]), weight[query].astype(np.float32))
        return probabilities

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]

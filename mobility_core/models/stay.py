"""`stay`: nobody moves."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Predictor, Run, State, Translator
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Queries, Sources, Traces


class Stay(Predictor[Section], Translator[Section]):
    """Ranks the current location first, and the rest by how often they are visited."""

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain.size)

    def probabilities(self, queries: Queries) -> Floats:
        return stay_or_popular(queries.traces.location[queries.last], self.popularity, np.ones(len(queries)))

    def translate(self, sources: Sources) -> tuple[Ints, Floats]:
        path = np.repeat(sources.locations[:, :1], sources.horizon, axis=1)
        return path, np.full(path.shape, np.nan, np.float32)

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]


def popularity(traces: Traces, locations: int) -> Floats:
    """(locations,) each one's share of the training steps, never zero."""
    visits = np.bincount(traces.location[traces.split == TRAIN], minlength=locations) + 1
    shares: Floats = (visits / visits.sum()).astype(np.float32)
    return shares


def stay_or_popular(current: Ints, shares: Floats, weight: Floats) -> Floats:
    """(n, locations) what the counting models fall back on: half of `weight` for staying, half by popularity."""
    half = (weight / 2).astype(np.float32)
    probabilities: Floats = half[:, None] * shares
    probabilities[np.arange(len(current)), current] += half
    return probabilities

"""`stay`: nobody moves."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats
from mobility_core.models.base import Predictor, Run, State, Translations, Translator
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Sources, Traces


class Stay(Predictor[Section], Translator[Section]):
    """Ranks the current location first, and the rest by how often they are visited."""

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain.size)

    def probabilities(self, queries: Queries) -> Floats:
        return stay_or_popular(queries.traces.location[queries.last], self.popularity, np.ones(len(queries)))

    def keys(self, queries: Queries) -> Array:
        return queries.traces.location[queries.last]

    def translate(self, sources: Sources) -> Translations:
        path = np.repeat(sources.locations[:, :1], sources.horizon, axis=1)
        return Translations(path, np.full(path.shape, np.nan, np.float32))

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]

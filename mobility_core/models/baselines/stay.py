"""`stay`: nobody moves."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats
from mobility_core.models.base import Predictor, Run, State, Translations, Translator
from mobility_core.models.paired import unrated
from mobility_core.models.paths import staying_at
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Sources, Traces


class Stay(Predictor[Section], Translator[Section]):
    """Ranks the current location first, and the rest by how often they are visited."""

    compared_whole = True

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain)

    def probabilities(self, queries: Queries) -> Floats:
        return stay_or_popular(queries.current_location, self.popularity, weight=np.ones(len(queries)))

    def keys(self, queries: Queries) -> Array:
        return queries.current_location

    def translate(self, sources: Sources) -> Translations:
        return unrated(staying_at(sources.start, sources.horizon))

    def state(self) -> State:
        return {"popularity": self.popularity}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]

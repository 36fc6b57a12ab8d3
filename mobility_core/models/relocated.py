"""A next-location model that is asked, and answers, in the locations and groups of another data set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mobility_core.arrays import Array, Floats
from mobility_core.models.base import Predictor, Run, rule_out
from mobility_core.models.store import SavedModel
from mobility_core.traces.crosswalk import Crosswalk
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Queries, Traces


@dataclass(frozen=True)
class RelocatedModel(SavedModel):
    """A saved model that stands in wherever one of the data set's own could."""

    data_domain: Domain
    crosswalk: Crosswalk

    @classmethod
    def of(cls, saved: SavedModel, data_domain: Domain) -> "RelocatedModel":
        return cls(saved.folder, data_domain, Crosswalk.between(data_domain, saved.domain))

    @property
    def served(self) -> "RelocatedModel":
        return replace(self, folder=super().served.folder)

    @property
    def model(self) -> Predictor[Any]:
        return _RelocatedPredictor(super().model, self.data_domain, self.crosswalk)


class _RelocatedPredictor(Predictor[Any]):
    """Each of the data's locations gets the probabilities of all the model's locations that are nearest to it."""

    def __init__(self, inner: Predictor[Any], data_domain: Domain, crosswalk: Crosswalk) -> None:
        super().__init__(data_domain, inner.settings)
        self._inner = inner
        self._crosswalk = crosswalk
        own_locations = np.arange(inner.domain.size)
        ones = np.ones(inner.domain.size, np.float32)
        shape = (inner.domain.size, data_domain.size)
        self._to_data = sparse.csr_array((ones, (own_locations, crosswalk.to_data)), shape=shape)
        self._renumbered: dict[Traces, Traces] = {}  # since every batch of queries brings the same traces

    def fit(self, traces: Traces, run: Run) -> None:
        raise NotImplementedError("The model is fitted already.")

    def probabilities(self, queries: Queries) -> Floats:
        return np.ascontiguousarray(self._inner.probabilities(self._for_model(queries)) @ self._to_data)

    def next_place_probabilities(self, queries: Queries) -> Floats:
        probabilities = self._inner.next_place_probabilities(self._for_model(queries)) @ self._to_data
        return rule_out(probabilities, queries.present_place)

    def keys(self, queries: Queries) -> Array:
        return self._inner.keys(self._for_model(queries))

    def _for_model(self, queries: Queries) -> Queries:
        if queries.traces not in self._renumbered:
            self._renumbered[queries.traces] = self._crosswalk.traces(queries.traces)
        return replace(queries, traces=self._renumbered[queries.traces])

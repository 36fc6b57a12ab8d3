"""Between the locations and groups of a data set and those of a model that was fitted to another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.places import geometry
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces


@dataclass(frozen=True, eq=False)
class Crosswalk:
    to_model: Ints  # (the data's locations,) the model's nearest
    to_data: Ints  # (the model's locations,) the data's nearest
    groups: Ints  # (the data's groups + 1,) the model's group; the last entry keeps NOWHERE as it is

    @classmethod
    def between(cls, data: Domain, model: Domain) -> Self:
        known = {group: code for code, group in enumerate(model.groups)}
        groups = np.array([*(known.get(group, NOWHERE) for group in data.groups), NOWHERE])
        return cls(geometry.nearest(model.points, data.points), geometry.nearest(data.points, model.points), groups)

    def traces(self, traces: Traces) -> Traces:
        """The data's traces as the model knows them."""
        within = traces.within
        if within is not None:
            within = replace(
                within,
                last_location=self.to_model[within.last_location],
                location_before=self.to_model[within.location_before],
            )
        return replace(traces, location=self.to_model[traces.location], group=self.groups[traces.group], within=within)

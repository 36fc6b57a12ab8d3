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
    """Tables that renumber locations and groups. A location stands for the nearest one on the other side."""

    to_model: Ints  # (the data's locations,) the model's nearest location
    to_data: Ints  # (the model's locations,) the data's nearest location
    groups: Ints  # (the data's groups + 1,) the model's group, or NOWHERE

    @classmethod
    def between(cls, data: Domain, model: Domain) -> Self:
        model_code_of = {group: code for code, group in enumerate(model.groups)}
        groups = [model_code_of.get(group, NOWHERE) for group in data.groups]
        groups.append(NOWHERE)  # as an index, NOWHERE reads this last entry, so an unknown group stays unknown
        return cls(
            to_model=geometry.nearest(targets=model.points, queries=data.points),
            to_data=geometry.nearest(targets=data.points, queries=model.points),
            groups=np.array(groups),
        )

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

"""What the integers in a trace stand for."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.places import geometry
from mobility_core.traces.clock import Clock


@dataclass(frozen=True, eq=False)
class Domain:
    """The locations, groups and steps that a data set and its models share. It holds no count of people."""

    lat: Floats  # (locations,)
    lon: Floats  # (locations,)
    groups: tuple[str, ...]  # sorted
    clock: Clock
    window: int  # gap-free steps before the answer of an example
    min_users: int = 1  # a served model holds no move that fewer users made

    @property
    def size(self) -> int:
        """The number of locations."""
        return len(self.lat)

    @cached_property
    def points(self) -> Floats:
        """(locations, 3), for the functions of `geometry`."""
        return geometry.points(self.lat, self.lon)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"lat": self.lat.tolist(), "lon": self.lon.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(
            lat=np.array(saved["lat"], float),
            lon=np.array(saved["lon"], float),
            groups=tuple(saved["groups"]),
            clock=Clock(**saved["clock"]),
            window=saved["window"],
            min_users=saved.get("min_users", 1),  # bundles of format 1 have none
        )

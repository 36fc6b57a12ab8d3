"""From latitude and longitude to kilometres on a flat map."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.places import geometry

_MAX_CENTRE_LAT = 85  # degrees. At a pole, a degree of longitude has no length


@dataclass(frozen=True)
class MapProjection:
    """An equirectangular projection that is true to scale at its centre. x runs east and y north, in km."""

    lat: float
    lon: float

    @classmethod
    def around(cls, lat: Floats, lon: Floats) -> Self:
        """Centred opposite the widest gap between the longitudes, so that Fiji stays in one piece."""
        eastwards = np.sort(lon % 360)
        gaps = np.diff(eastwards, append=eastwards.min() + 360)
        middle_of_gap = eastwards[gaps.argmax()] + gaps.max() / 2
        middle_lat = (lat.min() + lat.max()) / 2
        return cls(
            lat=float(np.clip(middle_lat, -_MAX_CENTRE_LAT, _MAX_CENTRE_LAT)),
            lon=float(middle_of_gap % 360 - 180),
        )

    @property
    def km_per_degree(self) -> Floats:
        """(2,) of longitude and of latitude."""
        return np.array([math.cos(math.radians(self.lat)) * geometry.KM_PER_DEGREE, geometry.KM_PER_DEGREE])

    def xy(self, lat: Floats, lon: Floats) -> Floats:
        """(n, 2) in km from the centre, by the short way round the globe."""
        degrees_east = (lon - self.lon + 180) % 360 - 180
        degrees_north = lat - self.lat
        xy: Floats = np.column_stack([degrees_east, degrees_north]) * self.km_per_degree
        return xy

"""Coordinate reference systems (CRS): from any of them to WGS 84 degrees."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mobility_core.arrays import Floats

if TYPE_CHECKING:
    from pyproj import Transformer

WGS_84 = "EPSG:4326"


class Positions(NamedTuple):
    """Degrees, with NaN where a row has none. Before projected coordinates are converted, `lon` is the easting."""

    lat: Floats
    lon: Floats

    def swapped(self) -> "Positions":
        return Positions(lat=self.lon, lon=self.lat)


def to_wgs84(positions: Positions, crs: str) -> Positions:
    """Convert positions from a CRS. One that the CRS cannot hold becomes NaN."""
    lon, lat = _transformer(crs).transform(positions.lon, positions.lat)
    is_held = np.isfinite(lat) & np.isfinite(lon)
    return Positions(lat=np.where(is_held, lat, np.nan), lon=np.where(is_held, lon, np.nan))


def is_map_crs(crs: str) -> bool:
    """Whether PROJ knows the text as a geographic or projected system on the Earth."""
    from pyproj import CRS
    from pyproj.exceptions import ProjError

    try:
        _transformer(crs)
    except ProjError:
        return False
    return CRS(crs).is_geographic or CRS(crs).is_projected


def is_projected(crs: str) -> bool:
    from pyproj import CRS

    return CRS(crs).is_projected


@lru_cache
def _transformer(crs: str) -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_crs(crs, WGS_84, always_xy=True)

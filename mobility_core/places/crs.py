"""Coordinate reference systems (CRS): from any of them to WGS 84 degrees."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from pyproj import Transformer

WGS_84 = "EPSG:4326"
_AREA_MARGIN = 10
"""Degrees. A country often uses one UTM zone well beyond that zone's bounds."""


class Positions(NamedTuple):
    """Degrees, with NaN where a row has none. Before projected coordinates are converted, `lon` is the easting."""

    lat: Floats
    lon: Floats

    def swapped(self) -> "Positions":
        return Positions(lat=self.lon, lon=self.lat)

    def take(self, rows: Bools | Ints) -> "Positions":
        return Positions(lat=self.lat[rows], lon=self.lon[rows])

    def replaced(self, rows: Bools, other: "Positions") -> "Positions":
        """These positions, with those of `other` in some rows."""
        return Positions(lat=np.where(rows, other.lat, self.lat), lon=np.where(rows, other.lon, self.lon))


def to_wgs84(positions: Positions, crs: str) -> Positions:
    """Convert positions from a CRS. One that the CRS cannot hold becomes NaN."""
    lon, lat = _transformer(crs).transform(positions.lon, positions.lat)
    is_held = np.isfinite(lat) & np.isfinite(lon)
    return Positions(lat=np.where(is_held, lat, np.nan), lon=np.where(is_held, lon, np.nan))


@lru_cache
def is_map_crs(crs: str) -> bool:
    """Whether PROJ knows the text as a geographic or projected system on the Earth."""
    from pyproj import CRS
    from pyproj.exceptions import ProjError

    try:
        _transformer(crs)
    except ProjError:
        return False
    return CRS(crs).is_geographic or CRS(crs).is_projected


@lru_cache
def is_projected(crs: str) -> bool:
    from pyproj import CRS

    return CRS(crs).is_projected


def is_in_area_of_use(positions: Positions, crs: str) -> Bools:
    """Whether positions in WGS 84 lie in or near the part of the world that a CRS is meant for."""
    from pyproj import CRS

    area = CRS(crs).area_of_use
    if area is None:
        return ~np.isnan(positions.lat)
    width = area.east - area.west
    if width < 0:  # the area crosses the antimeridian
        width += 360
    degrees_east = (positions.lon - (area.west - _AREA_MARGIN)) % 360
    fits_lon = degrees_east <= width + 2 * _AREA_MARGIN
    fits_lat = (positions.lat >= area.south - _AREA_MARGIN) & (positions.lat <= area.north + _AREA_MARGIN)
    return np.asarray(fits_lon & fits_lat)


@lru_cache
def _transformer(crs: str) -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_crs(crs, WGS_84, always_xy=True)

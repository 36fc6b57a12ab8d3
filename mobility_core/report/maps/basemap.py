"""Coasts, borders, lakes and towns around any set of places, flattened to kilometres."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely

from mobility_core.arrays import Floats, Ints
from mobility_core.places.towns import nearest_towns, read_towns
from mobility_core.report.maps.projection import MapProjection
from mobility_core.report.maps.world import Outlines, read_outlines

_ROOM_TO_PAN = 3  # a basemap reaches this many times as far as its farthest place
_MIN_REACH_KM = 5
_DETAIL = 5000  # outlines are true to one part in this many of the reach
_IN_TOWN_KM = 10  # the visitors of a place this near to its town count as the town's
MIN_RING_POINTS = 4  # a triangle, and its first point again


@dataclass(frozen=True)
class Basemap:
    projection: MapProjection
    reach_km: float  # from the centre to each side of the square that is covered
    land: list[Floats]  # (n, 2) rings, one or more for each country
    lakes: list[Floats]
    towns: pd.DataFrame  # `name, x, y`: the most visited first, and then the largest

    @classmethod
    def around(cls, lat: Floats, lon: Floats, visitors: Ints) -> Self:
        """From the position and the visitors of each place."""
        projection = MapProjection.around(lat, lon)
        xy = projection.xy(lat, lon)
        reach_km = max(_ROOM_TO_PAN * float(np.abs(xy).max()), _MIN_REACH_KM)

        towns = _projected_towns(projection, xy)
        nearest = nearest_towns(lat, lon)
        is_in_town = nearest.km < _IN_TOWN_KM
        towns["visitors"] = np.bincount(nearest.town[is_in_town], weights=visitors[is_in_town], minlength=len(towns))
        towns = towns[towns["km_outside"] < reach_km]
        towns = towns.sort_values(["visitors", "thousands"], ascending=False, kind="stable")

        return cls(
            projection=projection,
            reach_km=reach_km,
            land=crop_rings(_projected_rings(read_outlines("land"), projection, reach_km), reach_km, _DETAIL),
            lakes=crop_rings(_projected_rings(read_outlines("lakes"), projection, reach_km), reach_km, _DETAIL),
            towns=towns[["name", "x", "y"]],
        )


def crop_rings(rings: Iterable[Floats], reach_km: float, detail: int, centre: Floats | float = 0) -> list[Floats]:
    """The rings within a square about the centre, true to one part in `detail` of its reach.

    What lies outside the square is pressed onto its sides, which keeps the inside whole.
    """
    cropped = []
    for ring in rings:
        pressed = np.clip(ring, centre - reach_km, centre + reach_km)
        simplified = shapely.LineString(pressed).simplify(reach_km / detail, preserve_topology=False)
        points = shapely.get_coordinates(simplified)
        if len(points) >= MIN_RING_POINTS:
            cropped.append(points)
    return cropped


def _projected_towns(projection: MapProjection, places_xy: Floats) -> pd.DataFrame:
    """The world's towns with their `x` and `y`, and `km_outside` the rectangle that holds the places."""
    towns = read_towns()
    xy = projection.xy(towns["lat"].to_numpy(), towns["lon"].to_numpy())
    km_outside_by_axis = np.maximum(places_xy.min(axis=0) - xy, xy - places_xy.max(axis=0))
    x, y = xy.T
    return towns.assign(x=x, y=y, km_outside=km_outside_by_axis.max(axis=1))


def _projected_rings(outlines: Outlines, projection: MapProjection, reach_km: float) -> Iterator[Floats]:
    """The (n, 2) rings whose bounds touch the map's square, on either side of the 180th meridian."""
    xy = (outlines.lon_lat - (projection.lon, projection.lat)) * projection.km_per_degree
    stops = np.cumsum(outlines.lengths)
    starts = stops - outlines.lengths
    lower_left = np.minimum.reduceat(xy, starts)
    upper_right = np.maximum.reduceat(xy, starts)
    for degrees_east in (-360, 0, 360):
        shift = projection.km_per_degree * (degrees_east, 0)
        overlaps_by_axis = (lower_left + shift < reach_km) & (upper_right + shift > -reach_km)
        for ring in np.flatnonzero(overlaps_by_axis.all(axis=1)):
            yield xy[starts[ring] : stops[ring]] + shift

"""Coasts, borders, lakes and towns around any set of places, flattened to kilometres."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import shapely

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.places import geometry

WORLD = Path(__file__).with_name("world.npz")
UNIT = 0.003  # degrees, of the outlines in that file
CREDIT = "Natural Earth; GeoNames (CC BY 4.0)"

_NEAR_KM = 100
_COMPASS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"])


@dataclass(frozen=True)
class Plane:
    """An equirectangular projection that is true to scale at its centre. x runs east and y north, in km."""

    lat: float
    lon: float

    @classmethod
    def around(cls, lat: Floats, lon: Floats) -> Self:
        """Centred opposite the widest gap between the longitudes, so that Fiji stays in one piece."""
        east = np.sort(lon % 360)
        gaps = np.diff(east, append=east[0] + 360)
        middle = east[gaps.argmax()] + gaps.max() / 2
        return cls(float(np.clip((lat.min() + lat.max()) / 2, -85, 85)), float(middle % 360 - 180))

    @property
    def km_per_degree(self) -> Floats:
        """Of longitude and of latitude."""
        return np.array([math.cos(math.radians(self.lat)) * geometry.KM_PER_DEGREE, geometry.KM_PER_DEGREE])

    def xy(self, lat: Floats, lon: Floats) -> Floats:
        """(n, 2)"""
        xy: Floats = np.column_stack([(lon - self.lon + 180) % 360 - 180, lat - self.lat]) * self.km_per_degree
        return xy


@dataclass(frozen=True)
class Basemap:
    plane: Plane
    reach: float  # km from the centre to each side of the square that is covered
    land: list[Floats]  # (n, 2) rings, one or more for each country
    lakes: list[Floats]
    towns: pd.DataFrame  # name, x, y: the most visited first, and then the largest
    names: list[str]  # of the places, such as `3.2 km NE of Florence`; coordinates where no town is near

    @classmethod
    def around(cls, lat: Floats, lon: Floats, visitors: Ints) -> Self:
        plane = Plane.around(lat, lon)
        xy = plane.xy(lat, lon)
        reach = max(3 * float(np.abs(xy).max()), 5)
        with np.load(WORLD) as world:
            land, lakes = (cut(list(_rings(world, layer, plane, reach)), reach, 5000) for layer in ("land", "lakes"))
            towns = pd.DataFrame(world["towns"].T / 1000, columns=["lon", "lat"])
            towns["name"], towns["size"] = world["town_names"].tobytes().decode().split("\n"), world["town_thousands"]
        towns[["x", "y"]] = plane.xy(towns["lat"].to_numpy(), towns["lon"].to_numpy())
        beyond = np.maximum(xy.min(axis=0) - towns[["x", "y"]], towns[["x", "y"]].to_numpy() - xy.max(axis=0)).max(
            axis=1
        )

        names = [f"{degrees(north, 'NS')}, {degrees(east, 'EW')}" for north, east in zip(lat, lon, strict=True)]
        towns["visitors"] = 0
        if len(near := towns[beyond < _NEAR_KM]):
            landmark, km = _landmarks(geometry.points(lat, lon), near)
            east, north = (xy - near[["x", "y"]].to_numpy()[landmark]).T
            ways = _COMPASS[np.rint(np.arctan2(east, north) / (np.pi / 4)).astype(int) % 8]
            for place, town in enumerate(near["name"].to_numpy()[landmark]):
                if km[place] < _NEAR_KM:
                    offset = f"{km[place]:.{int(km[place] < 10)}f} km {ways[place]} of "
                    names[place] = offset * int(km[place] >= 0.05) + town
            towns.loc[near.index, "visitors"] = np.bincount(landmark, visitors * (km < 10), len(near)).astype(int)
        towns = towns[beyond < reach].sort_values("visitors", ascending=False, kind="stable")
        return cls(plane, reach, land, lakes, towns[["name", "x", "y"]], names)


def cut(rings: Sequence[Floats], reach: float, detail: int, centre: Floats | float = 0) -> list[Floats]:
    """The rings within `reach` of the centre, true to one part of it in `detail`.

    What lies outside that square is pressed onto its sides, which keeps the inside whole.
    """
    pressed = (np.clip(ring, centre - reach, centre + reach) for ring in rings)
    lines = (shapely.LineString(ring).simplify(reach / detail, preserve_topology=False) for ring in pressed)
    return [ring for ring in map(shapely.get_coordinates, lines) if len(ring) > 3]


def degrees(value: float, sides: str) -> str:
    """Such as `45.44°N`. `sides` is `NS` or `EW`."""
    value = round((value + 180) % 360 - 180, 4)
    return f"{abs(value):.10g}°{sides[int(value < 0)]}"


def _landmarks(points: Floats, towns: pd.DataFrame) -> tuple[Ints, Floats]:
    """The town to name each place after, and its distance. A city reaches farther than its own districts."""
    centres, pull = geometry.points(*towns[["lat", "lon"]].to_numpy().T), towns["size"].to_numpy() ** 0.4
    chosen = np.empty(len(points), int)
    for batch in batches(len(points), 256):
        chord = np.sqrt(np.abs(2 * (geometry.EARTH_RADIUS_KM**2 - points[batch] @ centres.T)))
        chosen[batch] = np.where(chord < chord.min(axis=1, keepdims=True) + 10, (chord + 2) / pull, np.inf).argmin(
            axis=1
        )
    return chosen, geometry.distance_km(points, centres[chosen])


def _rings(world: Mapping[str, Array], layer: str, plane: Plane, reach: float) -> Iterator[Floats]:
    """Those whose bounds touch the square, on either side of the 180th meridian."""
    lengths = world[f"{layer}_lengths"]
    starts = np.cumsum(lengths) - lengths
    xy = (np.cumsum(world[layer], axis=1).T * UNIT - (plane.lon, plane.lat)) * plane.km_per_degree
    low, high = np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)
    for turn in (-360, 0, 360):
        shift = plane.km_per_degree * (turn, 0)
        for ring in np.flatnonzero((low + shift < reach).all(axis=1) & (high + shift > -reach).all(axis=1)):
            yield xy[starts[ring] : starts[ring] + lengths[ring]] + shift

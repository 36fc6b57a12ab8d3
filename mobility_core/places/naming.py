"""A name for each location: its busiest antenna's, or else its town's, as in `Florence` or `3.2 km NE of Florence`."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Floats
from mobility_core.places import geometry
from mobility_core.places.towns import nearest_towns, read_towns

_TOWN_CENTRE_KM = 2  # a town's nearest location has the town's name alone, if it is this near
_WHOLE_KM_FROM = 10  # a shorter distance is written with a decimal
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
_ANGLE_DECIMALS = 4


def name_locations(lat: Floats, lon: Floats, antenna_names: Sequence[str | None] | None = None) -> list[str]:
    """Distinct names. A location with no name among the `antenna_names` is named after its town."""
    names = np.array(antenna_names or [None] * len(lat), object)
    is_unnamed = pd.isna(names)
    if is_unnamed.any():
        names[is_unnamed] = _after_towns(lat[is_unnamed], lon[is_unnamed])
    return _numbered(names)


def busiest_antenna_names(antennas: pd.DataFrame, cells: pd.DataFrame, centres: pd.DataFrame) -> "pd.Series[str]":
    """The name of each centre's busiest antenna that has one. The index is that of `centres`, without the unnamed.

    `antennas` has `lat, lon, events` for each position, and `centres` has `lat, lon`. `cells` has `lat, lon, name` and
    `cell_events`, which decide between the cells of one position.
    """
    named = antennas.merge(cells.dropna(subset="name"), on=["lat", "lon"])
    named = named.sort_values(["events", "cell_events", "name"], ascending=[False, False, True])
    centre_points = geometry.points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
    antenna_points = geometry.points(named["lat"].to_numpy(), named["lon"].to_numpy())
    centre = centres.index[geometry.nearest(centre_points, antenna_points)]
    return named["name"].groupby(centre.to_numpy()).first()


def latitude(degrees: float) -> str:
    """Such as `45.44°N`."""
    return _angle(degrees, positive="N", negative="S")


def longitude(degrees: float) -> str:
    """Such as `10.99°E`. One beyond 180° goes on round the globe."""
    return _angle(degrees, positive="E", negative="W")


def _angle(degrees: float, positive: str, negative: str) -> str:
    wrapped = round(_within_half_a_turn(degrees), _ANGLE_DECIMALS)
    side = negative if wrapped < 0 else positive
    return f"{abs(wrapped):.10g}°{side}"


def _within_half_a_turn(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def _after_towns(lat: Floats, lon: Floats) -> list[str]:
    """A position far from every town goes by its coordinates."""
    nearest = nearest_towns(lat, lon)
    towns = read_towns().iloc[nearest.town].to_dict("records")
    most_central = set(pd.Series(nearest.km).groupby(nearest.town).idxmin())
    names = []
    for position, (town, km) in enumerate(zip(towns, nearest.km, strict=True)):
        if nearest.town[position] == NOT_FOUND:
            names.append(f"{latitude(lat[position])}, {longitude(lon[position])}")
        elif position in most_central and km <= _TOWN_CENTRE_KM:
            names.append(town["name"])
        else:
            north = lat[position] - town["lat"]
            east = _within_half_a_turn(lon[position] - town["lon"]) * np.cos(np.radians(town["lat"]))
            decimals = 1 if km < _WHOLE_KM_FROM else 0
            names.append(f"{km:.{decimals}f} km {_compass_point(east, north)} of {town['name']}")
    return names


def _compass_point(east: float, north: float) -> str:
    turns = np.arctan2(east, north) / (2 * np.pi)
    return _COMPASS[round(turns * len(_COMPASS)) % len(_COMPASS)]


def _numbered(names: Iterable[str]) -> list[str]:
    """A name that comes again, in any case, gets a number, as in `Centro (2)`. A spreadsheet's look-ups ignore case."""
    given = list(names)
    taken = {name.casefold() for name in given}
    last_number: Counter[str] = Counter()
    distinct = []
    for name in given:
        key = name.casefold()
        last_number[key] += 1
        if last_number[key] == 1:
            distinct.append(name)
            continue
        while f"{key} ({last_number[key]})" in taken:
            last_number[key] += 1
        distinct.append(f"{name} ({last_number[key]})")
    return distinct

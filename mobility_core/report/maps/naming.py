"""Places named after the towns near them, such as `3.2 km NE of Florence`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints, batches
from mobility_core.places import geometry
from mobility_core.report.formats import latitude, longitude

MAX_NAMING_KM = 100  # a place that is farther from its town goes by its coordinates

_SAME_PLACE_KM = 0.05  # a place that is nearer to its town has the town's name alone
_WHOLE_KM_FROM = 10  # a shorter distance is written with a decimal
_COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
_PLACES_A_BATCH = 256  # compared with every town at once

# A city reaches farther than its own districts. So of the towns that are nearly the nearest, a place takes the one
# with the least (km + _TOWN_RADIUS_KM) / inhabitants ** _SIZE_EXPONENT.
_NEARLY_NEAREST_KM = 10
_TOWN_RADIUS_KM = 2
_SIZE_EXPONENT = 0.4


class Landmarks(NamedTuple):
    """The town that each place is named after."""

    town: Ints  # (places,) a position in the table of towns
    km: Floats  # (places,) the distance to that town


def find_landmarks(lat: Floats, lon: Floats, towns: pd.DataFrame) -> Landmarks:
    """`towns` has at least one row of `lat, lon, thousands`."""
    places = geometry.points(lat, lon)
    centres = geometry.points(towns["lat"].to_numpy(), towns["lon"].to_numpy())
    weight = towns["thousands"].to_numpy() ** _SIZE_EXPONENT
    chosen = np.empty(len(places), int)
    for batch in batches(len(places), _PLACES_A_BATCH):
        km = _chords_km(places[batch], centres)
        is_nearly_nearest = km < km.min(axis=1, keepdims=True) + _NEARLY_NEAREST_KM
        weighted_km = (km + _TOWN_RADIUS_KM) / weight
        chosen[batch] = np.where(is_nearly_nearest, weighted_km, np.inf).argmin(axis=1)
    return Landmarks(town=chosen, km=geometry.distance_km(places, centres[chosen]))


def name_places(lat: Floats, lon: Floats, xy: Floats, towns: pd.DataFrame, landmarks: Landmarks) -> list[str]:
    """`xy` is (places, 2) on the same map as the `x` and `y` of the towns."""
    town_names = towns["name"].to_numpy()[landmarks.town]
    directions = _compass_points(xy - towns[["x", "y"]].to_numpy()[landmarks.town])
    names = []
    for place, km in enumerate(landmarks.km):
        if km >= MAX_NAMING_KM:
            names.append(coordinates(lat[place], lon[place]))
        elif km < _SAME_PLACE_KM:
            names.append(town_names[place])
        else:
            decimals = 1 if km < _WHOLE_KM_FROM else 0
            names.append(f"{km:.{decimals}f} km {directions[place]} of {town_names[place]}")
    return names


def coordinates(lat: float, lon: float) -> str:
    """Such as `40.5°S, 130.25°W`."""
    return f"{latitude(lat)}, {longitude(lon)}"


def _chords_km(places: Floats, towns: Floats) -> Floats:
    """(places, towns) straight lines between points on the Earth's surface, by the law of cosines."""
    squared = 2 * (geometry.EARTH_RADIUS_KM**2 - places @ towns.T)
    km: Floats = np.sqrt(np.abs(squared))  # rounding can leave a square just below zero
    return km


def _compass_points(offsets: Floats) -> list[str]:
    """The direction of each of (n, 2) offsets."""
    east, north = offsets.T
    bearing = np.arctan2(east, north)
    sector = np.rint(bearing / (2 * np.pi / len(_COMPASS))).astype(int) % len(_COMPASS)
    return [_COMPASS[number] for number in sector]

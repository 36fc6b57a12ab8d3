"""The time zone at a position, which also tells land from sea."""

from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Bools
from mobility_core.places.crs import Positions

AT_SEA = ""
"""The zone of a position beyond every country's coastal waters, or in Antarctica."""

_DECIMALS = 2
"""Positions are looked up to about a kilometre, so that there are few distinct ones."""
_REMEMBERED_POSITIONS = 2**17
"""Each check of a table asks about the same ones again."""
_OFFSHORE_DEGREES = 0.5
"""The open sea is this far from coastal waters."""
_REFERENCE_YEAR = 2025
"""Clocks are compared in a fixed year, so that the answer does not depend on today's date."""


def time_zones_at(positions: Positions) -> Array:
    """The IANA name of the zone at each position, or `AT_SEA`."""
    codes, distinct = pd.factorize(np.round(positions.lon + 1j * positions.lat, _DECIMALS))
    names = [_time_zone_at(lat=point.imag, lon=point.real) for point in distinct.tolist()]
    zones: Array = np.array(names, object)[codes]
    return zones


@lru_cache(maxsize=_REMEMBERED_POSITIONS)
def _time_zone_at(lat: float, lon: float) -> str:
    import tzfpy

    if abs(lat) > 90 or abs(lon) > 180:
        return AT_SEA
    name = tzfpy.get_tz(lon, lat)
    return AT_SEA if name.startswith(("Etc/", "Antarctica/")) else name


def is_on_land(positions: Positions) -> Bools:
    """In a country or its coastal waters."""
    return np.asarray(time_zones_at(positions) != AT_SEA)


def is_on_open_sea(positions: Positions) -> Bools:
    is_open = ~is_on_land(positions)
    for north, east in product((-_OFFSHORE_DEGREES, 0, _OFFSHORE_DEGREES), repeat=2):
        nearby = Positions(lat=positions.lat[is_open] + north, lon=positions.lon[is_open] + east)
        is_open[is_open] = ~is_on_land(nearby)
    return is_open


def same_clock(first: str, second: str) -> bool:
    """Whether two zones show the same time all year, as Europe/Rome and Europe/Paris do. The sea has no clock."""
    return AT_SEA not in (first, second) and _monthly_offsets(first) == _monthly_offsets(second)


@cache
def _monthly_offsets(zone: str) -> tuple[timedelta | None, ...]:
    moments = [datetime(_REFERENCE_YEAR, month, 15, tzinfo=UTC) for month in range(1, 13)]
    return tuple(moment.astimezone(ZoneInfo(zone)).utcoffset() for moment in moments)

"""Between UTC and the clocks of a time zone."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Ints
from mobility_core.records import values
from mobility_core.records.times.units import MINUTE

QUARTER_HOUR = 15 * MINUTE
"""Clocks change only on a quarter of an hour, so each is looked up once."""
CACHED_QUARTERS = 2**17
"""Nearly four years."""
ROWS_A_LOOKUP = 50
"""Looking up one offset takes about as long as hashing so many rows."""
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(100, 1, 1) - _EPOCH) // _MICROSECOND
_LATEST = (datetime(9900, 1, 1) - _EPOCH) // _MICROSECOND


def to_utc(local: Ints, zone: str) -> Ints:
    """Clock times in UTC. In the repeated and the missing hour, the offset is the one before the change."""
    return local - _offsets(local, zone, _offset_of_clock_time)


def to_local(utc: Ints, zone: str) -> Ints:
    return utc + _offsets(utc, zone, _offset_of_moment)


def _offsets(micros: Ints, zone: str, offset_of: Callable[[str, int], int]) -> Ints:
    """Zero for `NO_TIME`, and for the years that Python's calendar lacks."""
    codes, quarters = _distinct(micros // QUARTER_HOUR)
    starts = [quarter * QUARTER_HOUR for quarter in quarters]
    offsets = [offset_of(zone, start) if _EARLIEST < start < _LATEST else 0 for start in starts]
    return np.array(offsets, np.int64)[codes]


def _distinct(numbers: Ints) -> tuple[Ints, Sequence[int]]:
    """Each number's index in a list that has them all. Where they lie close together, that list is their range."""
    if len(numbers) and np.ptp(numbers) * ROWS_A_LOOKUP < len(numbers):
        least = int(numbers.min())
        return numbers - least, range(least, int(numbers.max()) + 1)
    codes, distinct = values.encoded(pa.array(numbers))
    return codes, distinct.to_numpy().tolist()


@lru_cache(CACHED_QUARTERS)
def _offset_of_clock_time(zone: str, micros: int) -> int:
    return _offset((_EPOCH + micros * _MICROSECOND).replace(tzinfo=ZoneInfo(zone)))


@lru_cache(CACHED_QUARTERS)
def _offset_of_moment(zone: str, micros: int) -> int:
    return _offset((_EPOCH + micros * _MICROSECOND).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)))


def _offset(time: datetime) -> int:
    return (time.utcoffset() or timedelta()) // _MICROSECOND

"""Between UTC and the clocks of a time zone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Ints
from mobility_core.records import values
from mobility_core.records.times.units import MINUTE

QUARTER_HOUR = 15 * MINUTE
"""Clocks change only on a quarter of an hour, so each is looked up once."""
CACHED_QUARTERS = 2**17
"""Nearly four years."""
ROWS_A_LOOKUP = 50
"""Looking up one offset takes about as long as hashing so many rows."""
_ABBREVIATION_YEARS = range(1990, 2030)
_JANUARY_AND_JULY = (1, 7)
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(100, 1, 1) - _EPOCH) // _MICROSECOND
_LATEST = (datetime(9900, 1, 1) - _EPOCH) // _MICROSECOND


def to_utc(local: Ints, zone: str) -> Ints:
    """Clock times in UTC. In the repeated and the missing hour, the offset is the one before the change."""
    return local - _offsets(local, zone, _offset_of_clock_time)


def to_local(utc: Ints, zone: str) -> Ints:
    return utc + _offsets(utc, zone, _offset_of_moment)


def with_offsets(texts: pa.Array, zone: str) -> pa.Array:
    """`+0200` in place of `CEST`, in a zone that uses `CEST`. Without a zone, `CST` or `IST` has several meanings."""
    for abbreviation, offset in abbreviations(zone).items():
        texts = pc.replace_substring_regex(texts, rf" {abbreviation}( |$)", rf" {offset}\1")
    return texts


@cache
def abbreviations(zone: str) -> dict[str, str]:
    """The offset of each of a zone's abbreviations. One that has changed its meaning, as `MSK` has, is left out."""
    offsets = defaultdict(set)
    for year, month in product(_ABBREVIATION_YEARS, _JANUARY_AND_JULY):
        moment = datetime(year, month, 1, tzinfo=ZoneInfo(zone))
        offsets[f"{moment:%Z}"].add(f"{moment:%z}")
    return {name: meanings.pop() for name, meanings in offsets.items() if name.isalpha() and len(meanings) == 1}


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

"""Stretches of time, and the local weeks by which the store keeps its accounts."""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Ints
from mobility_core.records import times
from mobility_core.units import DAYS_PER_WEEK

_DAYS_BEFORE_1970 = 3  # of the week in which it began, which was a Thursday
_EVER = 2**62  # microseconds: longer than any time, and short enough to add to


class Interval(NamedTuple):
    """Microseconds since 1970 in UTC, from `start` until just before `stop`."""

    start: int = -_EVER
    stop: int = _EVER

    def holds(self, micros: Ints) -> Bools:
        return np.asarray((micros >= self.start) & (micros < self.stop))

    def widened(self, micros: int) -> "Interval":
        return Interval(start=self.start - micros, stop=self.stop + micros)

    def within(self, other: "Interval") -> "Interval":
        return Interval(start=max(self.start, other.start), stop=min(self.stop, other.stop))


ALL_TIME = Interval()


def local_day(micros: Ints, timezone: str) -> Ints:
    """Counted from 1 January 1970."""
    return times.to_local(micros, timezone) // times.DAY


def week_of(day: Ints) -> Ints:
    """Weeks begin on Monday."""
    return (day + _DAYS_BEFORE_1970) // DAYS_PER_WEEK


def around_weeks(first: int, last: int) -> Interval:
    """An interval that holds the weeks from `first` to `last` in any time zone."""
    first_day = first * DAYS_PER_WEEK - _DAYS_BEFORE_1970
    day_after = (last + 1) * DAYS_PER_WEEK - _DAYS_BEFORE_1970
    return Interval(start=first_day * times.DAY, stop=day_after * times.DAY).widened(times.DAY)

"""Local dates, and the days, weeks and months that they fall in. A date is a number of days since 1970."""

from datetime import date
from typing import Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints
from mobility_core.errors import SettingsError
from mobility_core.records.intervals import Interval
from mobility_core.units import DAYS_PER_WEEK, MICROSECONDS_PER_DAY

Period: TypeAlias = Literal["day", "week", "month"]
PERIODS: tuple[Period, ...] = get_args(Period)

_EPOCH = date(1970, 1, 1)
_EARLIEST = (date(1700, 1, 1) - _EPOCH).days  # these two bound the dates of any events
_LATEST = (date(2260, 1, 1) - _EPOCH).days


class Dates(NamedTuple):
    """The dates from `first` to `last`, both included."""

    first: int = _EARLIEST
    last: int = _LATEST

    @classmethod
    def parse(cls, first: date | str | None, last: date | str | None) -> Self:
        dates = cls(first=_parse_date(first, _EARLIEST), last=_parse_date(last, _LATEST))
        if dates.first > dates.last:
            raise SettingsError(f"The first date, {first}, is after the last, {last}. Swap them.")
        return dates

    def __str__(self) -> str:
        return " to ".join(as_timestamps(np.array(self)).strftime("%Y-%m-%d"))

    def touches(self, other: "Dates") -> bool:
        return self.first <= other.last and other.first <= self.last

    def holds(self, dates: Ints) -> Bools:
        return np.asarray((dates >= self.first) & (dates <= self.last))

    def whole(self, period: Period) -> "Dates":
        """Widened to the whole periods that they touch."""
        [first] = first_date(np.array([self.first]), period)
        [last] = last_date(np.array([self.last]), period)
        return Dates(first=int(first), last=int(last))

    def interval(self) -> Interval:
        """A stretch of time that holds these dates, and the nights that follow them, in any time zone."""
        in_utc = Interval(start=self.first * MICROSECONDS_PER_DAY, stop=(self.last + 1) * MICROSECONDS_PER_DAY)
        return in_utc.widened(MICROSECONDS_PER_DAY)


def first_date(dates: Ints, period: Period) -> Ints:
    """That of each date's period. Weeks begin on Monday."""
    if period == "day":
        return dates
    if period == "week":
        return dates - (dates + _EPOCH.weekday()) % DAYS_PER_WEEK
    return _first_of_month(dates, months_later=0)


def last_date(dates: Ints, period: Period) -> Ints:
    if period == "month":
        return _first_of_month(dates, months_later=1) - 1
    return first_date(dates, period) + (DAYS_PER_WEEK - 1 if period == "week" else 0)


def as_timestamps(dates: Ints) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(dates.astype("datetime64[D]").astype("datetime64[us]"))


def as_dates(timestamps: pd.DatetimeIndex) -> Ints:
    return timestamps.to_numpy().astype("datetime64[D]").astype(np.int64)


def _first_of_month(dates: Ints, months_later: int) -> Ints:
    which, distinct_dates = pd.factorize(dates)  # the calendar is slow, and dates repeat
    months = distinct_dates.astype("datetime64[D]").astype("datetime64[M]") + months_later
    first: Ints = months.astype("datetime64[D]").astype(np.int64)[which]
    return first


def _parse_date(given: date | str | None, default: int) -> int:
    if given is None:
        return default
    try:
        day = given if isinstance(given, date) else date.fromisoformat(given)
    except (TypeError, ValueError):
        raise SettingsError(f"{given!r} is not a date. Write it as year, month and day, such as 2024-04-18.") from None
    return min(max(day.toordinal() - _EPOCH.toordinal(), _EARLIEST), _LATEST)

"""Time cut into steps."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.units import HOURS_PER_DAY, MICROSECONDS_PER_MINUTE, MINUTES_PER_DAY, MINUTES_PER_HOUR


@dataclass(frozen=True)
class Clock:
    """Steps are numbered from midnight of 1 January 1970 in the zone's standard time, so all have one length."""

    timezone: str
    step_minutes: int
    offset_minutes: int  # by which the zone's standard time is ahead of UTC

    @classmethod
    def of(cls, timezone: str, step_minutes: int, year: int) -> Self:
        """The clock of a zone in a year. Standard time is winter's, whichever hemisphere the zone is in."""
        january = _utc_offset_minutes(timezone, year, month=1)
        july = _utc_offset_minutes(timezone, year, month=7)
        return cls(timezone=timezone, step_minutes=step_minutes, offset_minutes=min(january, july))

    @property
    def steps_a_day(self) -> int:
        return MINUTES_PER_DAY // self.step_minutes

    def start(self, steps: Ints) -> pd.DatetimeIndex:
        """The start of each step, in UTC."""
        utc_minutes = steps.astype(np.int64) * self.step_minutes - self.offset_minutes
        microseconds = utc_minutes * MICROSECONDS_PER_MINUTE
        return pd.DatetimeIndex(microseconds.view("datetime64[us]"), tz="UTC")

    def local_start(self, steps: Ints) -> pd.DatetimeIndex:
        """The start of each step on the wall clock, with no zone."""
        return self.start(steps).tz_convert(self.timezone).tz_localize(None)

    def in_steps(self, microseconds: int) -> float:
        """An instant as its step, and the share of that step which has passed."""
        return (microseconds / MICROSECONDS_PER_MINUTE + self.offset_minutes) / self.step_minutes

    def step(self, microseconds: Ints) -> Ints:
        """The step that holds each instant, given as microseconds since 1970 in UTC."""
        standard_minutes = microseconds // MICROSECONDS_PER_MINUTE + self.offset_minutes
        return (standard_minutes // self.step_minutes).astype(np.int32)

    def percent(self, microseconds: Ints) -> Ints:
        """How much of its step has passed at each instant, from 0 to 99."""
        step_length = self.step_minutes * MICROSECONDS_PER_MINUTE
        one_percent = step_length // 100
        into_step = (microseconds + self.offset_minutes * MICROSECONDS_PER_MINUTE) % step_length
        return (into_step // one_percent).astype(np.int8)

    def minute_of_week(self, steps: Ints) -> Ints:
        """Minutes since Monday midnight on the wall clock, summer time included, at the start of each step."""
        inverse, distinct_steps = pd.factorize(steps.ravel())  # converting between zones is slow, and steps repeat
        local = self.start(distinct_steps).tz_convert(self.timezone)
        minute_of_day = local.hour * MINUTES_PER_HOUR + local.minute
        minutes: Ints = np.asarray(local.day_of_week * MINUTES_PER_DAY + minute_of_day, np.int32)
        return minutes[inverse].reshape(steps.shape)

    def hour(self, steps: Ints) -> Ints:
        """The hour of day on the wall clock, at the start of each step."""
        hour_of_week = self.minute_of_week(steps) // MINUTES_PER_HOUR
        return hour_of_week % HOURS_PER_DAY


def _utc_offset_minutes(timezone: str, year: int, month: int) -> int:
    """By how much the zone's wall clock is ahead of UTC on the first day of a month."""
    offset = ZoneInfo(timezone).utcoffset(datetime(year, month, 1))
    assert offset is not None, "A zone has an offset on every date."
    return offset // timedelta(minutes=1)

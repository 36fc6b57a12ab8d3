"""Time cut into steps."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints


@dataclass(frozen=True)
class Clock:
    """Steps are numbered from midnight of 1 January 1970 in the zone's standard time, so all have one length."""

    timezone: str
    step_minutes: int
    offset_minutes: int

    @classmethod
    def of(cls, timezone: str, step_minutes: int, year: int) -> Self:
        """The clock of a zone in a year. Standard time is winter's, whichever hemisphere the zone is in."""
        seasons = (datetime(year, month, 1, tzinfo=ZoneInfo(timezone)).utcoffset() for month in (1, 7))
        return cls(timezone, step_minutes, min(offset or timedelta() for offset in seasons) // timedelta(minutes=1))

    @property
    def steps_a_day(self) -> int:
        return 1440 // self.step_minutes

    def start(self, steps: Ints) -> pd.DatetimeIndex:
        """The start of each step, in UTC."""
        minutes = steps.astype(np.int64) * self.step_minutes - self.offset_minutes
        return pd.DatetimeIndex((minutes * 60_000_000).view("datetime64[us]"), tz="UTC")

    def step(self, microseconds: Ints) -> Ints:
        """The step that holds each instant, given as microseconds since 1970 in UTC."""
        return ((microseconds // 60_000_000 + self.offset_minutes) // self.step_minutes).astype(np.int32)

    def percent(self, microseconds: Ints) -> Ints:
        """How much of its step has passed at each instant, from 0 to 99."""
        length = self.step_minutes * 60_000_000
        return ((microseconds + self.offset_minutes * 60_000_000) % length // (length // 100)).astype(np.int8)

    def minute_of_week(self, steps: Ints) -> Ints:
        """Minutes since Monday midnight on the wall clock, summer time included, at the start of each step."""
        codes, distinct = pd.factorize(steps.ravel())
        local = self.start(distinct).tz_convert(self.timezone)
        minutes: Ints = np.asarray(local.day_of_week * 1440 + local.hour * 60 + local.minute, np.int32)
        return minutes[codes].reshape(steps.shape)

    def hour(self, steps: Ints) -> Ints:
        """The hour of day on the wall clock."""
        return self.minute_of_week(steps) // 60 % 24

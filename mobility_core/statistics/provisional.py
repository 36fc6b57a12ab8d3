"""The dates whose figures may be wrong because records are lacking, and not because visitors were."""

import math

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints
from mobility_core.records.signals import MIN_SHARE_OF_USUAL, core_days, share_of_usual
from mobility_core.statistics.counting import Rules
from mobility_core.statistics.periods import Dates, Period, as_dates, as_timestamps, last_date
from mobility_core.units import HOURS_PER_DAY

_STRAY_DAYS = 31  # a date with a few events is a wrong clock's if it lies farther than this from all fuller ones


class Coverage:
    """How well the records cover each date."""

    def __init__(self, events_by_date: "pd.Series[int]", rules: Rules) -> None:
        events = _without_strays(events_by_date.sort_index(), rules.min_count)
        events = events.set_axis(as_timestamps(events.index.to_numpy()))
        events = events.reindex(core_days(events), fill_value=0)
        is_collapsed = (share_of_usual(events) < MIN_SHARE_OF_USUAL).reindex(events.index, fill_value=False)
        self.dates = as_dates(pd.DatetimeIndex(events.index))  # from the first to the last
        self.missing = self.dates[events.to_numpy() == 0]
        self.collapsed = self.dates[is_collapsed.to_numpy()]

        # Without the records of one date, the stays around it seem to end early or to begin late.
        reach = math.ceil(rules.statistics.absence_hours / HOURS_PER_DAY)
        lacking = np.concatenate([self.dates[:1], self.dates[-1:], self.missing, self.collapsed])
        self._final = np.setdiff1d(self.dates, lacking[:, None] + np.arange(-reach, reach + 1))

        # In a short stretch of records, no stay can be long enough to be a resident's.
        stretches = _stretches(np.setdiff1d(self.dates, self.missing), longest_step=reach)
        max_stay_days = rules.visitors.max_stay_days or 0
        self.short_stretches = [stretch for stretch in stretches if stretch.last - stretch.first < max_stay_days]
        if len(stretches) > 1:  # the figures of a short one would jump beside those of the others
            for stretch in self.short_stretches:
                self._final = self._final[~stretch.holds(self._final)]

    def is_provisional(self, first_dates: Ints, period: Period) -> Bools:
        """(n,) for the periods that begin on these dates. A period is final only if all its dates are."""
        last_dates = last_date(first_dates, period)
        final_dates = np.searchsorted(self._final, last_dates, side="right") - np.searchsorted(self._final, first_dates)
        return np.asarray(final_dates < last_dates - first_dates + 1)


def _without_strays(events_by_date: "pd.Series[int]", min_count: int) -> "pd.Series[int]":
    dates = events_by_date.index.to_numpy()
    full_dates = dates[events_by_date.to_numpy() >= min_count]
    if not len(full_dates):
        return events_by_date
    is_near: Bools = (dates >= full_dates[0] - _STRAY_DAYS) & (dates <= full_dates[-1] + _STRAY_DAYS)
    return events_by_date[is_near]


def _stretches(dates: Ints, longest_step: int) -> list[Dates]:
    """The runs of sorted dates, which a longer step from one date to the next ends."""
    runs = np.split(dates, np.flatnonzero(np.diff(dates) > longest_step) + 1)
    return [Dates(first=int(run[0]), last=int(run[-1])) for run in runs if len(run)]

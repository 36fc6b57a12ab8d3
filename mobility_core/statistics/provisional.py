"""The dates whose figures may be too low because records are lacking, and not because visitors were."""

import math

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints
from mobility_core.records.signals import MIN_SHARE_OF_USUAL, core_days, share_of_usual
from mobility_core.statistics.periods import Period, as_dates, as_timestamps, last_date
from mobility_core.units import HOURS_PER_DAY


class Coverage:
    """How well the records cover each date."""

    def __init__(self, events_by_date: "pd.Series[int]", absence_hours: float) -> None:
        events = events_by_date.set_axis(as_timestamps(events_by_date.index.to_numpy()))
        events = events.reindex(core_days(events), fill_value=0)
        is_collapsed = (share_of_usual(events) < MIN_SHARE_OF_USUAL).reindex(events.index, fill_value=False)
        self.dates = as_dates(pd.DatetimeIndex(events.index))  # from the first to the last, strays aside
        self.missing = self.dates[events.to_numpy() == 0]
        self.collapsed = self.dates[is_collapsed.to_numpy()]

        # Without the records of one date, the stays around it seem to end early or to begin late.
        reach = math.ceil(absence_hours / HOURS_PER_DAY)
        lacking = np.concatenate([self.dates[:1], self.dates[-1:], self.missing, self.collapsed])
        self._final = np.setdiff1d(self.dates, lacking[:, None] + np.arange(-reach, reach + 1))

    def is_provisional(self, first_dates: Ints, period: Period) -> Bools:
        """(n,) for the periods that begin on these dates. A period is final only if all its dates are."""
        last_dates = last_date(first_dates, period)
        final_dates = np.searchsorted(self._final, last_dates, side="right") - np.searchsorted(self._final, first_dates)
        return np.asarray(final_dates < last_dates - first_dates + 1)

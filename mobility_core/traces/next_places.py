"""The true answers to the next-place question, for training and for evaluation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import NOT_FOUND, Ints
from mobility_core.traces.traces import Traces


@dataclass(frozen=True, eq=False)
class NextPlaces:
    """A user's *next place* is the location of the trip's first later step that is not at their present place."""

    traces: Traces

    def rows_after(self, last: Ints, present_place: Ints) -> Ints:
        """(n,) the row of the next place after each of the rows `last`, or NOT_FOUND if the trip ends first."""
        traces = self.traces
        following = last + 1
        has_left = traces.location.take(following, mode="clip") != present_place
        row = np.where(has_left, following, self._stay_end.take(following, mode="clip"))
        trip_end = traces.offsets[traces.trip(last) + 1]
        return np.where((following < trip_end) & (row < trip_end), row, NOT_FOUND)

    @cached_property
    def _stay_end(self) -> Ints:
        """(rows,) the first later row at another location, in whichever trip, or the number of rows."""
        location = self.traces.location
        next_row = np.arange(1, len(location) + 1, dtype=np.int32)
        next_row[:-1][location[1:] == location[:-1]] = len(location)
        return np.minimum.accumulate(next_row[::-1])[::-1].copy()

"""How steps ended. A step has one location, but its events may show that the user had moved on by its end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import WHOLE_STEP_PERCENT, WITHIN_COLUMNS, Within


@dataclass(frozen=True, eq=False)
class StepEndings:
    """The endings of some rows. Every array has the shape of `rows`.

    Where an ending is not visible, or the traces hold none, the user seems to have stayed at the step's location.
    """

    traces: Traces
    rows: Ints
    visible: Bools | bool = True
    cut_short: Ints | None = None  # indices into `rows` of the steps that are seen in their early views

    @cached_property
    def location(self) -> Ints:
        """The step's own location."""
        location = self.traces.location[self.rows]
        if self.cut_short is not None and self.traces.early is not None:
            location[self.cut_short] = self.traces.early.location[self.rows[self.cut_short]]
        return location

    @cached_property
    def last_location(self) -> Ints:
        """Where the step's last event was."""
        return self._visible_location("last_location")

    @cached_property
    def location_before(self) -> Ints:
        """The step's latest location other than `last_location`, or `last_location` if it has no other."""
        return self._visible_location("location_before")

    @property
    def path(self) -> list[Ints]:
        """The three locations that are known of each step, in order of time. Neighbours may be equal."""
        ended_at_own_location = self.location == self.last_location
        earliest = np.where(ended_at_own_location, self.location_before, self.location)
        return [earliest, self.location_before, self.last_location]

    @property
    def last_event_time(self) -> Floats:
        """In steps, rounded up. Where the traces hold no endings, it is the end of the step."""
        step = self.traces.step[self.rows]
        if self.traces.within is None:
            return step + 1.0
        return step + (self._column("last_percent") + 1) / WHOLE_STEP_PERCENT

    def measure(self, function: Callable[[Within], Floats]) -> Floats:
        """What a function makes of the steps' `Within` columns, and zero where those are not visible."""
        if self._within is None:
            return np.zeros(self.rows.shape)
        return np.where(self.visible, function(self._within), 0)

    @cached_property
    def _within(self) -> Within | None:
        if self.traces.within is None:
            return None
        return Within(**{name: self._column(name) for name in WITHIN_COLUMNS})

    def _visible_location(self, name: str) -> Ints:
        if self.traces.within is None:
            return self.location
        return np.where(self.visible, self._column(name), self.location)

    def _column(self, name: str) -> Ints:
        """One of the WITHIN_COLUMNS at the rows."""
        values: Ints = getattr(self.traces.within, name)[self.rows]
        if self.cut_short is not None and self.traces.early is not None:
            values[self.cut_short] = getattr(self.traces.early.within, name)[self.rows[self.cut_short]]
        return values

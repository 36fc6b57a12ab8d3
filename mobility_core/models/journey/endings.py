"""How steps ended. A step has one location, but its events may show that the user had moved on by its end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import Within


@dataclass(frozen=True, eq=False)
class StepEndings:
    """The endings of some rows. Every array has the shape of `rows`.

    Where an ending is not visible, or the traces hold none, the user seems to have stayed at the step's location.
    """

    traces: Traces
    rows: Ints
    visible: Bools | bool = True

    @cached_property
    def location(self) -> Ints:
        """The step's own location."""
        return self.traces.location[self.rows]

    @cached_property
    def last_location(self) -> Ints:
        """Where the step's last event was."""
        return self._visible_location(lambda within: within.last_location)

    @cached_property
    def location_before(self) -> Ints:
        """The step's latest location other than `last_location`, or `last_location` if it has no other."""
        return self._visible_location(lambda within: within.location_before)

    @property
    def path(self) -> list[Ints]:
        """The three locations that are known of each step, in order of time. Neighbours may be equal."""
        ended_at_own_location = self.location == self.last_location
        earliest = np.where(ended_at_own_location, self.location_before, self.location)
        return [earliest, self.location_before, self.last_location]

    def measure(self, function: Callable[[Within], Floats]) -> Floats:
        """What a function makes of the steps' `Within` columns, and zero where those are not visible."""
        if self._within is None:
            return np.zeros(self.rows.shape)
        return np.where(self.visible, function(self._within), 0)

    @cached_property
    def _within(self) -> Within | None:
        return None if self.traces.within is None else self.traces.within[self.rows]

    def _visible_location(self, column: Callable[[Within], Ints]) -> Ints:
        if self.traces.within is None:
            return self.location
        return np.where(self.visible, column(self.traces.within)[self.rows], self.location)

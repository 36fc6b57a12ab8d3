"""The time of a step on the wall clock."""

from dataclasses import dataclass

from mobility_core.arrays import Ints
from mobility_core.units import HOURS_PER_DAY, MINUTES_PER_DAY, MINUTES_PER_HOUR


@dataclass(frozen=True, eq=False)
class WeekTime:
    minute: Ints  # since Monday midnight, as from `Clock.minute_of_week`

    @property
    def hour(self) -> Ints:
        """The hour of the day."""
        return self.minute // MINUTES_PER_HOUR % HOURS_PER_DAY

    @property
    def weekday(self) -> Ints:
        """0 for Monday."""
        return self.minute // MINUTES_PER_DAY

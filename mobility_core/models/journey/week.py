"""The time of a step on the wall clock."""

from dataclasses import dataclass

from mobility_core.arrays import Ints

HOURS_A_DAY = 24
DAYS_A_WEEK = 7
MINUTES_A_DAY = 60 * HOURS_A_DAY


@dataclass(frozen=True, eq=False)
class WeekTime:
    minute: Ints  # since Monday midnight, as from `Clock.minute_of_week`

    @property
    def hour(self) -> Ints:
        """The hour of the day."""
        return self.minute // 60 % HOURS_A_DAY

    @property
    def weekday(self) -> Ints:
        """0 for Monday."""
        return self.minute // MINUTES_A_DAY

"""How events become examples."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from mobility_core.section import Section
from mobility_core.units import MINUTES_PER_DAY

MAX_WINDOW = 168  # steps in a window or a horizon: a week of hours
MAX_LOCATIONS = 100_000  # in a data set. A model gives each of them a probability

Pair: TypeAlias = tuple[str, str]  # the names of two groups: from and to


class Visitors(Section):
    """Which trips count as a visitor's."""

    max_stay_days: float | None = Field(14, gt=0)
    new_trip_after_days: float = Field(7, gt=0)
    drop_stationary: bool = True
    exclude_groups: tuple[str, ...] = ()


class Discretize(Section):
    """How time is cut into steps, and space into locations."""

    step_minutes: int = Field(60, gt=0)
    resolution_km: float = Field(2.0, ge=0.001, le=1000)
    min_events: int = Field(30, ge=0)
    min_users: int = Field(5, ge=0)

    @field_validator("step_minutes")
    @classmethod
    def _divides_a_day(cls, minutes: int) -> int:
        if MINUTES_PER_DAY % minutes != 0:
            raise ValueError(f"it must divide a day of {MINUTES_PER_DAY} minutes, as 10, 30, 60 and 120 do")
        return minutes


class Split(Section):
    """The shares of the data that are held out for validation and for testing."""

    by: Literal["party", "user", "time"] = "party"
    validation: float = Field(0.1, gt=0, lt=1)
    test: float = Field(0.2, gt=0, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("split.validation and split.test must add up to less than 1")
        return self


class TrainingDays(Section):
    """Which of the events models learn from."""

    days: int | None = Field(None, ge=1)  # the latest so many. None: all


class Translation(Section):
    """The pairs of groups to translate between, each as (source, target), and the steps to translate."""

    pairs: tuple[Pair, ...] = ()
    horizon: int = Field(6, ge=1, le=MAX_WINDOW)

    @field_validator("pairs")
    @classmethod
    def _joins_two_groups(cls, pairs: tuple[Pair, ...]) -> tuple[Pair, ...]:
        if any(source == target for source, target in pairs):
            raise ValueError("a pair is two different groups, such as [NL, KR]")
        distinct_pairs = tuple(dict.fromkeys(pairs))
        names = {f"{source}-{target}" for source, target in distinct_pairs}
        if len(names) < len(distinct_pairs):
            raise ValueError("two pairs would have the same name in the reports, so keep one of them")
        return distinct_pairs

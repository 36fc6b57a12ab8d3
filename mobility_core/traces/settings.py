"""How events become examples."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from mobility_core.section import Section

MAX_WINDOW = 168
MAX_LOCATIONS = 100_000


class Visitors(Section):
    max_stay_days: float | None = Field(14, gt=0)
    new_trip_after_days: float = Field(7, gt=0)
    drop_stationary: bool = True
    exclude_groups: tuple[str, ...] = ()


class Discretize(Section):
    step_minutes: int = Field(60, gt=0)
    resolution_km: float = Field(2.0, ge=0.001, le=1000)
    min_events: int = Field(30, ge=0)
    min_users: int = Field(5, ge=0)

    @field_validator("step_minutes")
    @classmethod
    def _divides_a_day(cls, minutes: int) -> int:
        if 1440 % minutes:
            raise ValueError("it must divide a day of 1440 minutes, as 10, 30, 60 and 120 do")
        return minutes


class Split(Section):
    by: Literal["user", "time"] = "user"
    validation: float = Field(0.1, gt=0, lt=1)
    test: float = Field(0.2, gt=0, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("split.validation and split.test must add up to less than 1")
        return self


class Translation(Section):
    pairs: tuple[tuple[str, str], ...] = ()
    horizon: int = Field(6, ge=1, le=MAX_WINDOW)

    @field_validator("pairs")
    @classmethod
    def _joins_two_groups(cls, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        if any(source == target for source, target in pairs):
            raise ValueError("a pair is two different groups, such as [NL, KR]")
        if len({"-".join(pair) for pair in pairs}) < len(set(pairs)):
            raise ValueError("two pairs would have the same name in the reports, so keep one of them")
        return tuple(dict.fromkeys(pairs))

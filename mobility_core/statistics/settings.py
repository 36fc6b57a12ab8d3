"""The settings under `statistics`."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from mobility_core.section import Section

DEFAULT_FACTOR = "default"  # the key in `people_per_device` for the groups that it does not name


class Statistics(Section):
    absence_hours: float = Field(48, gt=0, le=24 * 365)  # a longer silence ends a stay
    min_stay_minutes: float = Field(60, ge=0)  # at a place, of a visitor who did not just pass through
    people_per_device: dict[str, Annotated[float, Field(gt=0)]] | None = None  # by group. None: count devices

    @field_validator("people_per_device", mode="before")
    @classmethod
    def _takes_one_number(cls, factors: Any) -> Any:
        return {DEFAULT_FACTOR: factors} if isinstance(factors, int | float) else factors

    @field_validator("people_per_device")
    @classmethod
    def _has_a_default(cls, factors: dict[str, float] | None) -> dict[str, float] | None:
        if factors is not None and DEFAULT_FACTOR not in factors:
            raise ValueError(f"it needs a factor for all other groups, as in {{{DEFAULT_FACTOR}: 4.0, DE: 3.6}}")
        return factors

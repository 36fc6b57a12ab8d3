"""How records are read and cleaned."""

from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator

from mobility_core.section import Section

DateOrder: TypeAlias = Literal["day_first", "month_first"]
GroupCodes: TypeAlias = Literal["label", "mcc", "iso"]
ROLES = {
    "columns": ("user", "time", "cell", "lat", "lon", "point", "group"),
    "cell_columns": ("cell", "lat", "lon", "point", "name", "valid_from", "valid_to"),
}


class Input(Section):
    timezone: str | None = None  # None: the zone in which the antennas lie
    columns: dict[str, str | list[str]] = Field(default_factory=dict)
    cell_columns: dict[str, str | list[str]] = Field(default_factory=dict)
    file_timezone: str | None = None
    date_order: DateOrder | None = None
    time_format: str | None = None
    group_codes: GroupCodes | None = None
    crs: str | None = None  # of the events' coordinates. None: WGS 84 degrees
    cell_crs: str | None = None  # of the cell tables' coordinates

    @property
    def zone(self) -> str:
        """`timezone`, once the reader has settled it."""
        assert self.timezone, "The time zone is settled before any time is read."
        return self.timezone

    @property
    def clock_zone(self) -> str:
        """The zone of times that are written without an offset."""
        return self.file_timezone or self.zone

    @field_validator("timezone", "file_timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            ZoneInfo("UTC" if name is None else name)
        except (KeyError, ValueError, OSError):
            raise ValueError("give an IANA time zone, such as Europe/Rome or UTC") from None
        return name

    @field_validator("columns", "cell_columns")
    @classmethod
    def _maps_roles(cls, mapping: dict[str, str | list[str]], field: ValidationInfo) -> dict[str, str | list[str]]:
        roles = ROLES[str(field.field_name)]
        for role, names in mapping.items():
            if role not in roles:
                raise ValueError(f"{role} is not one of {', '.join(roles)}")
            if not names or not all(names):
                raise ValueError(f"{role} needs the name of a column")
            if role in ("lat", "lon") and isinstance(names, list) and len(names) > 1:
                raise ValueError(f"{role} is one column")
        return mapping

    @field_validator("time_format")
    @classmethod
    def _is_a_format(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            import pandas as pd

            if "%" not in pattern:
                raise ValueError("give a strptime format, such as %d/%m/%y %H:%M")
            pd.to_datetime(["?"], format=pattern, errors="coerce")
        return pattern


class Clean(Section):
    max_speed_kmh: float | None = Field(400, gt=0)
    years: tuple[int, int] = (1990, 2049)
    max_rejected_share: float = Field(0.25, ge=0, le=1)
    max_unknown_cell_share: float | None = Field(None, ge=0, le=1)

    @field_validator("years")
    @classmethod
    def _is_a_span(cls, years: tuple[int, int]) -> tuple[int, int]:
        if not 1900 <= years[0] <= years[1] <= 2200:
            raise ValueError("give the first year and the last, from 1900 to 2200")
        return years

"""How records are read and cleaned."""

from itertools import chain
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator

from mobility_core.section import Section

DateOrder: TypeAlias = Literal["day_first", "month_first"]
ClockFormat: TypeAlias = Literal["hh", "hhmm", "hhmmss", "hh.mm", "decimal_hours", "day_fraction"]
GroupCodes: TypeAlias = Literal["label", "mcc", "iso"]
OTHER_END = {
    "other_user": "user",
    "other_cell": "cell",
    "other_lat": "lat",
    "other_lon": "lon",
    "other_point": "point",
    "other_group": "group",
}
"""The roles of the other party to a call, where one row holds both, and what each is to that party."""
ROLES = {
    "columns": ("user", "time", "cell", "lat", "lon", "point", "group", *OTHER_END),
    "cell_columns": ("cell", "lat", "lon", "point", "name", "valid_from", "valid_to"),
}
ONE_COLUMN_ROLES = ("lat", "lon", "point")
EARLIEST_YEAR = 1900
LATEST_YEAR = 2200


class Input(Section):
    timezone: str | None = None  # None: the zone in which the antennas lie
    columns: dict[str, str | list[str]] = Field(default_factory=dict)  # by name, or by position from 1
    cell_columns: dict[str, str | list[str]] = Field(default_factory=dict)
    cell_parts: int | None = Field(None, ge=2, le=4)  # the last so many of mcc, mnc, lac, ci. None: those shared
    file_timezone: str | None = None  # of times without an offset. None: `timezone`
    date_order: DateOrder | None = None  # None: the dates show it
    clock_format: ClockFormat | None = None  # of a time of day that is a bare number. None: the column shows it
    time_format: str | None = None  # for strptime. None: the usual spellings
    group_codes: GroupCodes | None = None  # None: the column shows them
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

    @property
    def mapped_event_columns(self) -> list[str]:
        """The columns that `columns` names, whatever their roles."""
        return _all_names(self.columns)

    @property
    def mapped_cell_columns(self) -> list[str]:
        """The columns that `cell_columns` names, whatever their roles."""
        return _all_names(self.cell_columns)

    @field_validator("timezone", "file_timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            ZoneInfo(name)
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
                raise ValueError(f"{role} needs the name of a column, or its position from 1")
            if OTHER_END.get(role, role) in ONE_COLUMN_ROLES and isinstance(names, list) and len(names) > 1:
                raise ValueError(f"{role} is one column")
        _check_other_end({role for role in mapping if role in OTHER_END})
        return mapping

    @field_validator("crs", "cell_crs")
    @classmethod
    def _is_a_crs(cls, name: str | None) -> str | None:
        if name is None:
            return None
        from mobility_core.places.crs import is_map_crs

        if not is_map_crs(name):
            raise ValueError("give a projected or a geographic coordinate system that PROJ knows, such as EPSG:32632")
        return name

    @field_validator("time_format")
    @classmethod
    def _is_a_format(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        import pandas as pd

        if "%" not in pattern:
            raise ValueError("give a strptime format, such as %d/%m/%y %H:%M")
        pd.to_datetime(["?"], format=pattern, errors="coerce")  # refuses an unknown directive
        return pattern

    def completed_by(self, earlier: "Input") -> "Input":
        """What these settings leave open is as the reader found it `earlier`, since a small file may not show it."""
        open_keys = ["timezone", "cell_parts"]
        if self.columns == earlier.columns:
            open_keys += ["clock_format", "date_order", "group_codes"]
        return self.model_copy(update={key: getattr(self, key) or getattr(earlier, key) for key in open_keys})


def as_list(names: str | list[str]) -> list[str]:
    """A role is mapped to one column, or to a list of columns that are joined."""
    return [names] if isinstance(names, str) else names


def _all_names(mapping: dict[str, str | list[str]]) -> list[str]:
    return list(chain.from_iterable(map(as_list, mapping.values())))


def _check_other_end(roles: set[str]) -> None:
    has_place = "other_cell" in roles or "other_point" in roles or {"other_lat", "other_lon"} <= roles
    if roles and not ("other_user" in roles and has_place):
        raise ValueError("the other end of a call needs other_user, and other_cell or a position")


class Clean(Section):
    max_speed_kmh: float | None = Field(400, gt=0)
    years: tuple[int, int] = (1990, 2049)
    max_rejected_share: float = Field(0.25, ge=0, le=1)
    max_unknown_cell_share: float | None = Field(None, ge=0, le=1)

    @field_validator("years")
    @classmethod
    def _is_a_span(cls, years: tuple[int, int]) -> tuple[int, int]:
        first, last = years
        if not EARLIEST_YEAR <= first <= last <= LATEST_YEAR:
            raise ValueError(f"give the first year and the last, from {EARLIEST_YEAR} to {LATEST_YEAR}")
        return years

"""How records are read and cleaned."""

from pydantic import Field

from mobility_core.section import Section


class Input(Section):
    timezone: str = "Europe/Rome"
    columns: dict[str, str | list[str]] = Field(default_factory=dict)
    cell_columns: dict[str, str | list[str]] = Field(default_factory=dict)


class Clean(Section):
    max_speed_kmh: float | None = Field(400, gt=0)

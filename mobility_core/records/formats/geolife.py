"""GeoLife's tracks, `Data/USER/Trajectory/*.plt`: six lines of preamble, no header, and times in GMT."""

from dataclasses import replace
from pathlib import Path

from mobility_core.records.formats.headers import Header
from mobility_core.records.layouts import Layout
from mobility_core.records.listing import GEOLIFE_FOLDER, File

PREAMBLE_LINES = 6
HEADER = Header(
    names=["lat", "lon", "zero", "altitude", "days", "date", "time"],
    first_record=PREAMBLE_LINES,
    model_row=PREAMBLE_LINES,
)
CONSTANTS = {"(GMT)": "Z"}
"""A column that gives each time its offset."""


def is_track(file: File) -> bool:
    return isinstance(file.source, Path) and file.source.suffix.lower() == ".plt"


def track_layout(file: File, layout: Layout) -> Layout:
    """The format fixes the time and the position. Only a user or a group that is mapped to the path is taken over."""
    mapped: dict[str, str | list[str]] = {"time": ["date", "time", *CONSTANTS], "lat": "lat", "lon": "lon"}
    if file.path_value("(folder)") == GEOLIFE_FOLDER:
        mapped["user"] = "(folder 2)"
    for role in layout.mapped.keys() & {"user", "group"}:
        if all(file.path_value(name) for name in layout.names(role)):
            mapped[role] = layout.mapped[role]
    return replace(layout, mapped=mapped, usual={"user": ("user_id",)}, needs=[("user", "time", "lat", "lon")])

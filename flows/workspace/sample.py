"""The check of a sample that `mobility init` makes, and how it is shown."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from flows.workspace.params import Params
from mobility_core.arrays import NOT_FOUND
from mobility_core.errors import DataError
from mobility_core.places.naming import latitude, longitude
from mobility_core.places.towns import nearest_towns, read_towns
from mobility_core.records.preview import BoundingBox, Preview, preview_records
from mobility_core.records.reader import Snapshot

_LISTED_GROUPS = 12
_AREA_DECIMALS = 2
_TIME_FORMAT = "%Y-%m-%d %H:%M"


def check_sample(events: Sequence[Path], cells: Sequence[Path], params: Params) -> Preview:
    snapshot = Snapshot("input", events, cells)
    try:
        return preview_records(snapshot, params.input, params.clean, min_count=params.privacy.min_count)
    except DataError as error:
        raise DataError(
            f"{error}\nNo workspace was made. To change a setting, run `mobility init` again with --set 'KEY=VALUE'."
        ) from None


def describe_sample(preview: Preview) -> str:
    rows = f"{preview.rows_sampled:,} rows"
    title = f"All {rows} are read like this:" if preview.saw_all_rows else f"A sample of {rows} is read like this:"
    facts = {
        "columns": _columns(preview.columns),
        "cell table": _columns(preview.cell_columns) or _missing_cell_table(preview),
        "time zone": preview.input.timezone or "not known until the records have positions",
        "local times": _times(preview),
        "groups": _groups(preview),
        "area": _area(preview.area) if preview.area else "",
        "rejected": ", ".join(f"{rows:,} {reason}" for reason, rows in preview.rejected.items()) or "none",
    }
    stated = [(name, fact) for name, fact in facts.items() if fact]
    return f"{title}\n{tabulate(stated, tablefmt='plain', disable_numparse=True)}"


def _columns(columns: Mapping[str, Sequence[str]]) -> str:
    return ", ".join(f"{role}: {' + '.join(names)}" for role, names in columns.items())


def _missing_cell_table(preview: Preview) -> str:
    return "none yet: add one with `mobility add --cells FILE`" if preview.waits_for_cells else ""


def _times(preview: Preview) -> str:
    if preview.first_time is None or preview.last_time is None:
        return "not known from the sample"
    return f"{preview.first_time:{_TIME_FORMAT}} to {preview.last_time:{_TIME_FORMAT}}"


def _groups(preview: Preview) -> str:
    if not preview.groups:
        return "none has privacy.min_count users" if "group" in preview.columns else "none"
    listed = ", ".join(preview.groups[:_LISTED_GROUPS])
    unlisted = len(preview.groups) - _LISTED_GROUPS
    return f"{listed} and {unlisted:,} more" if unlisted > 0 else listed


def _area(area: BoundingBox) -> str:
    """The bounds, and a town by which a wrong position is noticed at a glance."""
    south, west, north, east = (round(degrees, _AREA_DECIMALS) for degrees in area)
    bounds = f"{latitude(south)} to {latitude(north)}, {longitude(west)} to {longitude(east)}"
    [town] = nearest_towns(np.array([(south + north) / 2]), np.array([(west + east) / 2])).town
    return bounds if town == NOT_FOUND else f"{bounds}, centred near {read_towns()['name'][town]}"

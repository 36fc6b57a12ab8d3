"""The check of a sample that `mobility init` makes, and how it is shown."""

import re
import shlex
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
_MAPPING_ADVICE = re.compile(r"Set (?P<key>input\.\w+): (?P<mapping>\{.*\})$")
_GROUP_CODES = {
    "mcc": "mobile country codes (262 is DE). For ISO 3166 numbers, set input.group_codes to iso",
    "iso": "ISO 3166 numbers (276 is DE). For mobile country codes, set input.group_codes to mcc",
}


def check_sample(events: Sequence[Path], cells: Sequence[Path], params: Params) -> Preview:
    snapshot = Snapshot("input", events, cells)
    try:
        return preview_records(snapshot, params.input, params.clean, min_count=params.privacy.min_count)
    except DataError as error:
        raise DataError(_with_flag(str(error))) from None


def _with_flag(message: str) -> str:
    """The library's advice on a setting, as an option of `mobility init`."""
    advice = _MAPPING_ADVICE.search(message)
    if advice is None:
        return (
            f"{message}\nNo workspace was made. To change a setting, run `mobility init` again with --set 'KEY=VALUE'."
        )
    cause = message[: advice.start()].rstrip()
    change = shlex.quote(f"{advice['key']}={advice['mapping']}")
    return f"{cause}\nNo workspace was made. Fill in the columns, and run `mobility init` again with --set {change}"


def describe_sample(preview: Preview) -> str:
    rows = f"{preview.rows_sampled:,} rows"
    title = f"All {rows} are read like this:" if preview.saw_all_rows else f"A sample of {rows} is read like this:"
    facts = {
        "columns": _columns(preview.columns),
        "cell table": _columns(preview.cell_columns) or _missing_cell_table(preview),
        "time zone": preview.input.timezone or "not known until the records have positions",
        "local times": _times(preview),
        "groups": _groups(preview),
        "group codes": _GROUP_CODES.get(preview.input.group_codes or "", "") if preview.has_unnamed_numbers else "",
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

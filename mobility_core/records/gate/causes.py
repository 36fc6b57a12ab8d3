"""Why rows were rejected, and what can be done about it."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd

from mobility_core.privacy import has_enough_people
from mobility_core.records.gate.reports import listing
from mobility_core.records.settings import Clean
from mobility_core.records.validation import UNPLACED, UNUSABLE, EventFile, Validation, rejected_rows

NEARLY_ALL = 0.9  # of the rows. With so many at cells that no table has, the tables are more than out of date


class Fault(NamedTuple):
    roles: tuple[str, ...]  # of the columns that are at fault
    problem: str  # completes "12 of 100 rows ..."
    remedy: str


FAULTS = {
    "malformed_row": Fault((), "do not have the header's number of fields", "Check the separator and the quotes."),
    "missing_user": Fault(("user",), "have no user id", "Check input.columns.user."),
    "rounded_user": Fault(("user",), "have an id that was rounded, as in 2.22E+14", "Export the ids as text."),
    "bad_time": Fault(
        ("time",),
        "have a time that cannot be read",
        "Check input.columns.time, or set input.time_format. If the times end in an abbreviation such as EST, set "
        "input.file_timezone to its zone.",
    ),
    "rounded_time": Fault(
        ("time",),
        "have a time that a spreadsheet or a 32-bit float has rounded, as in 1.68E+09",
        "Export the column again as text or as whole numbers.",
    ),
    "implausible_time": Fault(
        ("time",), "have a time outside clean.years", "Check input.columns.time and clean.years."
    ),
    "bad_position": Fault(
        ("lat", "lon", "point"),
        "have no position on the globe",
        "Check that input.columns.lat and input.columns.lon are not swapped. If the coordinates are projected, "
        "set input.crs.",
    ),
    "missing_cell": Fault(("cell",), "have no cell id, or a rounded one", "Check input.columns.cell."),
    "placeholder_position": Fault(
        ("lat", "lon", "point"),
        "have a placeholder far from all the other positions, such as 1,1",
        "Export them with their true positions, or with their cell ids and a cell table.",
    ),
    "unknown_cell": Fault(("cell",), "name a cell that no cell table has at that time", "Add a newer cell table."),
    "conflicting_cell": Fault(
        ("cell",),
        "name a cell that has several positions",
        "Map the whole key, such as [mcc, mnc, lac, ci], in input.columns.cell and input.cell_columns.cell, or the "
        "dates in input.cell_columns.valid_from and .valid_to.",
    ),
    "too_fast": Fault(
        ("cell", "lat", "lon", "point"),
        "lie too far from the events just before and after them",
        "Check that input.columns.user tells devices apart, and check clean.max_speed_kmh.",
    ),
}
"""For each reason but `duplicate`."""


def no_events(validation: Validation, snapshot: str) -> str:
    names = listing([file.name for file in validation.files_of(snapshot)]) or "no file"
    return f"There are no events in snapshot {snapshot} ({names}). Export it again, or remove it."


def no_group_column(validation: Validation) -> str:
    file = next(file for file in validation.files if file.rows_read)
    return (
        f"{file.name} has no column {validation.input.columns['group']}. Its columns are: {', '.join(file.header)}. "
        "Set input.columns.group to one of them, or remove that setting."
    )


def too_many_unusable(
    validation: Validation, snapshot: str, clean: Clean, min_count: int, reasons: Sequence[str] = UNUSABLE
) -> str:
    limit = f"clean.max_rejected_share from {clean.max_rejected_share:g}"
    return _too_many_lost(validation, snapshot, reasons, limit, min_count)


def too_many_unplaced(validation: Validation, snapshot: str, clean: Clean, min_count: int) -> str:
    limit = f"clean.max_unknown_cell_share from {clean.max_unknown_cell_share:g}"
    return _too_many_lost(validation, snapshot, UNPLACED, limit, min_count)


def _too_many_lost(validation: Validation, snapshot: str, reasons: Sequence[str], limit: str, min_count: int) -> str:
    """A higher limit is offered only where it would leave something to go on with."""
    files = validation.files_of(snapshot)
    rejected = rejected_rows(files)
    share = sum(rejected.get(reason, 0) for reason in reasons) / sum(file.rows_read for file in files)
    cause = main_cause(validation, files, reasons, min_count)
    if not validation.rows_kept:
        return f"No event is usable. {cause}"
    return (
        f"{cause} In all, {share:.1%} of the rows of snapshot {snapshot} are lost. "
        f"To go on without them, raise {limit}."
    )


def main_cause(validation: Validation, files: Sequence[EventFile], reasons: Sequence[str], min_count: int) -> str:
    """The commonest of these reasons in some files, the file that has most of it, and the remedy."""
    rejected = rejected_rows(files)
    reason = max(reasons, key=lambda reason: rejected.get(reason, 0))
    file = max(files, key=lambda file: file.rejected.get(reason, 0))
    fault = FAULTS[reason]
    columns = [name.strip() for role in fault.roles for name in file.columns.get(role, ())]
    where = f"{file.name}, column {', '.join(columns)}" if columns else file.name
    remedy = fault.remedy
    if reason == "unknown_cell":
        remedy = why_cells_are_unknown(validation, file.rejected[reason] / _rows_looked_up(file), min_count)
    return f"{where}: {file.rejected[reason]:,} of {file.rows_read:,} rows {fault.problem} ({reason}). {remedy}"


def why_cells_are_unknown(validation: Validation, share: float, min_count: int) -> str:
    """The cause and the remedy, where this share of some rows names unknown cells."""
    example = validation.cell_coverage.example
    if example is None and not validation.conflicting_cells:
        return "No cell table was given. Add one, with the id, latitude and longitude of each cell."
    if dates_are_at_fault(validation):
        return _why_dates_do_not_fit(validation)
    if share < NEARLY_ALL or example is None:
        return "The cell tables lack these ids. Add a newer cell table, or one of the whole network."
    unlisted = _unlisted_example(validation.summaries["cells"], min_count)
    return (
        f"The ids are spelled otherwise than in the cell tables: {unlisted}, and the tables "
        f"have ids such as {example}. Map input.columns.cell and input.cell_columns.cell to columns that hold the "
        "same ids; a list joins several columns. If the ids are right, the table is of another network."
    )


def dates_are_at_fault(validation: Validation) -> bool:
    """Whether most rows at unknown cells name a cell that a table has, but for another time."""
    cells = validation.summaries["cells"]
    out_of_date = cells.loc[cells["is_listed"], "unknown_events"].sum()
    return bool(2 * out_of_date > validation.rejected.get("unknown_cell", 0))


def _rows_looked_up(file: EventFile) -> int:
    """The rows that were sound enough for their cell to be looked up."""
    found_or_not = (*UNPLACED, "too_fast")
    return file.rows_read - sum(rows for reason, rows in file.rejected.items() if reason not in found_or_not)


def _why_dates_do_not_fit(validation: Validation) -> str:
    def local_date(moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(validation.input.zone)):%Y-%m-%d}"

    coverage = validation.cell_coverage
    period = ""
    if coverage.valid_from:
        period += f" from {local_date(coverage.valid_from)}"
    if coverage.valid_to:
        period += f" until {local_date(coverage.valid_to - timedelta(seconds=1))}"
    tables = f", and the tables are valid{period}" if period else ""
    days = validation.summaries["days"]
    unknown_days = days.loc[days["unknown_cell_events"] > 0, "day"]
    return (
        "The cell tables have these cells, but their dates do not cover the events: the events are from "
        f"{unknown_days.min():%Y-%m-%d} to {unknown_days.max():%Y-%m-%d}{tables}. Add a cell table for those days, "
        "or check input.cell_columns.valid_from and input.cell_columns.valid_to."
    )


def _unlisted_example(cells: pd.DataFrame, min_count: int) -> str:
    """The unknown id with the most users. Of an id that few have, only the form is shown."""
    busiest = cells[~cells["is_listed"]].nlargest(1, "users")
    if busiest.empty:
        return "no two users of the events share an id, so the column may not hold cells"
    cell = busiest["cell"].item()
    if has_enough_people(busiest, min_count).item():
        return f"the events have ids such as {cell}"
    form = re.sub(r"\d", "9", re.sub(r"[^\W\d]", "A", cell))
    return f"the events have ids of the form {form} (9 is a digit and A a letter)"

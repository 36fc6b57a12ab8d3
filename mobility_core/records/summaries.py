"""The summary tables that the gate judges: by snapshot, file, cell file, day, cell and group.

They hold exact aggregates and no user id. Small counts are in them, so they stay with the records.
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mobility_core.files import atomic_write
from mobility_core.records import values
from mobility_core.records.cells import CellFile
from mobility_core.records.counting import WITHOUT_GROUP
from mobility_core.records.settings import Input
from mobility_core.records.signals import (
    busy_cells_turned_unknown,
    core_days,
    ids_carried_over,
    share_of_usual,
    unknown_cell_rise,
)
from mobility_core.records.totals import HALF_HOUR, RecordCounts
from mobility_core.records.validation import REASONS, UNPLACED, UNUSABLE, EventFile, Summaries

DATE = "datetime64[us]"
SINGLE_USER_LABELS = "(single users)"
ROW_COLUMNS = {
    "rows_read": "int64",
    "rows_kept": "int64",
    **dict.fromkeys(REASONS, "int64"),
    "unusable_share": "float64",
    "unplaced_share": "float64",
}
COLUMNS = {
    "snapshots": {"snapshot": "str", **ROW_COLUMNS},
    "files": {"file": "str", "snapshot": "str", **ROW_COLUMNS, "has_group": "bool"},
    "cell_files": {"file": "str", "rows_read": "int64", "rows_rejected": "int64", "swapped": "int64"},
    "days": {
        "day": DATE,
        "weekday": "str",
        "events": "int64",
        "users": "int64",
        "returning_users": "int64",
        "unknown_cell_events": "int64",
        "all_events": "int64",
        "share_of_usual": "float64",
        "unknown_cell_share": "float64",
        "unknown_cell_rise": "float64",
        "ids_carried_over": "float64",
    },
    "cells": {
        "cell": "str",
        "is_listed": "bool",
        "is_conflicting": "bool",
        "events": "int64",
        "users": "int64",
        "unknown_events": "int64",
        "unknown_users": "int64",
        "turned_unknown": DATE,
    },
    "groups": {"group": "str", "events": "int64", "users": "int64", "share_of_users": "float64"},
}
"""The type of each column of each table. The first column names a row. docs/validation.md explains them."""


def summarize(
    snapshots: Sequence[str],
    files: Sequence[EventFile],
    cell_files: Sequence[CellFile],
    counts: RecordCounts,
    listed_cells: pd.DataFrame,
    input: Input,
) -> Summaries:
    """`listed_cells` is the cell tables as `merge_cells` gives them."""
    by_file = _by_file(files)
    by_day = _by_day(counts, input.zone)
    tables = {
        "snapshots": _by_snapshot(snapshots, by_file),
        "files": by_file,
        "cell_files": _by_cell_file(cell_files),
        "days": by_day.reset_index(names="day"),
        "cells": _by_cell(counts.cells, listed_cells, by_day["all_events"]),
        "groups": _by_group(counts, are_countries=input.group_codes != "label"),
    }
    return {name: table[list(COLUMNS[name])].astype(COLUMNS[name]) for name, table in tables.items()}


def write_summaries(summaries: Summaries, folder: Path) -> None:
    with atomic_write(folder) as draft:
        draft.mkdir()
        for name, table in summaries.items():
            with (draft / f"{name}.parquet").open("wb") as sink:
                table.to_parquet(sink, index=False)


def _by_file(files: Sequence[EventFile]) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "file": [file.name for file in files],
            "snapshot": [file.snapshot for file in files],
            "rows_read": [file.rows_read for file in files],
            "has_group": ["group" in file.columns for file in files],
        }
    )
    for reason in REASONS:
        table[reason] = [file.rejected.get(reason, 0) for file in files]
    return _with_shares(table)


def _by_snapshot(snapshots: Sequence[str], by_file: pd.DataFrame) -> pd.DataFrame:
    totals = by_file.groupby("snapshot")[["rows_read", *REASONS]].sum()
    return _with_shares(totals.reindex(list(snapshots), fill_value=0).reset_index(names="snapshot"))


def _with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        rows_kept=rows["rows_read"] - rows[list(REASONS)].sum(axis="columns"),
        unusable_share=rows[list(UNUSABLE)].sum(axis="columns") / rows["rows_read"],
        unplaced_share=rows[list(UNPLACED)].sum(axis="columns") / rows["rows_read"],
    )


def _by_cell_file(files: Sequence[CellFile]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "file": [file.name for file in files],
            "rows_read": [file.rows_read for file in files],
            "rows_rejected": [sum(file.rejected.values()) for file in files],
            "swapped": [file.swapped for file in files],
        }
    )


def _by_day(counts: RecordCounts, timezone: str) -> pd.DataFrame:
    """Indexed by date. A day that is missing between the first and the last has a row of zeros."""
    days = counts.days.set_axis(pd.to_datetime(counts.days.index, unit="D"))
    days["all_events"] = days["events"] + days["unknown_cell_events"]
    core = core_days(days["all_events"])
    days = days.reindex(days.index.union(core), fill_value=0)

    half_hours = pd.to_datetime(counts.lasting_ids.index * HALF_HOUR, unit="us", utc=True)
    days["weekday"] = pd.DatetimeIndex(days.index).day_name()
    days["share_of_usual"] = share_of_usual(days["all_events"].loc[core])
    days["unknown_cell_share"] = days["unknown_cell_events"] / days["all_events"]
    days["unknown_cell_rise"] = unknown_cell_rise(days["unknown_cell_share"], days["all_events"])
    days["ids_carried_over"] = ids_carried_over(counts.lasting_ids.set_axis(half_hours), timezone)
    return days


def _by_cell(counts: pd.DataFrame, listed_cells: pd.DataFrame, events_a_day: "pd.Series[int]") -> pd.DataFrame:
    """An id that is in no cell table and that only one user has is left out, as it may be that user's own id."""
    listed_numbers = values.cell_numbers(pa.array(listed_cells["cell"], pa.string()))
    cells = counts.assign(
        is_listed=counts.index.isin(listed_numbers),
        is_conflicting=counts.index.isin(listed_numbers[listed_cells["lat"].isna()]),
        first_unknown_day=pd.to_datetime(counts["first_unknown_day"], unit="D"),
        last_unknown_day=pd.to_datetime(counts["last_unknown_day"], unit="D"),
    )
    cells = cells[cells["is_listed"] | (cells["users"] > 1)].sort_values("cell", ignore_index=True)
    cells["turned_unknown"] = busy_cells_turned_unknown(cells, events_a_day)
    return cells


def _by_group(counts: RecordCounts, are_countries: bool) -> pd.DataFrame:
    """Labels that only one user has share a row, unless they are countries, as each may be that user's own id."""
    groups = counts.groups.reset_index(names="group")
    may_be_an_id = (groups["users"] == 1) & (groups["group"] != WITHOUT_GROUP)
    if are_countries:
        may_be_an_id &= ~groups["group"].str.fullmatch("[A-Z]{2}")
    groups["group"] = groups["group"].mask(may_be_an_id, SINGLE_USER_LABELS)
    groups = groups.groupby("group").sum().reset_index()
    groups["share_of_users"] = groups["users"] / counts.users
    return groups

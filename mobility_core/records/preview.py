"""How some files would be read, told from a sample that goes through the real reader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.files import scratch_folder
from mobility_core.privacy import Privacy, has_enough_people
from mobility_core.records.countries import are_unnamed_numbers
from mobility_core.records.gate.causes import dates_are_at_fault, no_events, no_group_column, too_many_unusable
from mobility_core.records.parsing import Parser
from mobility_core.records.reader import clean_records
from mobility_core.records.sampling import FileSample, sample_files
from mobility_core.records.settings import Clean, DateOrder, Input
from mobility_core.records.snapshots import (
    ParsedFile,
    ParsedRecords,
    Snapshot,
    cell_layout_for,
    group_columns,
    list_snapshot,
    parse_snapshots,
    settle_date_order,
    total_tally,
)
from mobility_core.records.sources import open_table
from mobility_core.records.validation import UNUSABLE, Validation

MOSTLY = 0.5  # a part of the rows may be worse than the whole, so a part is refused only with this share unusable


class BoundingBox(NamedTuple):
    """In degrees."""

    south: float
    west: float
    north: float
    east: float


@dataclass(frozen=True)
class Preview:
    columns: dict[str, list[str]]  # of each role, in the first file of events that has rows
    cell_columns: dict[str, list[str]]  # of each role, in the first cell table. Empty if there is none
    input: Input  # with what the sample settled. `timezone` stays None if no event or cell has a position
    rows_sampled: int
    rejected: dict[str, int]  # rows by reason
    first_time: datetime | None  # local. None if the sample's dates may be day-first or month-first
    last_time: datetime | None
    groups: list[str]  # the largest first, without those that few users have
    has_unnamed_numbers: bool  # the groups are numbers, and their column does not say of which kind
    area: BoundingBox | None  # of the events that have a position
    saw_all_rows: bool
    waits_for_cells: bool  # events name cells, and no cell table was given. They are counted as `unknown_cell`


def preview_records(
    snapshot: Snapshot, input: Input, clean: Clean, *, min_count: int | None = None, scratch: Path | None = None
) -> Preview:
    """Read a sample of the events and all of the cell tables. Raise the `DataError` that a run would surely raise.

    A group that fewer than `min_count` of the sampled users have is left out (default: that of `privacy`). The sample
    lies in a temporary folder, under `scratch` if that is given, until this returns.
    """
    min_count = Privacy().min_count if min_count is None else min_count
    listed = list_snapshot(snapshot)
    samples = sample_files(listed.events, input)
    saw_all_files = len(samples) == len(listed.events)
    saw_all_rows = saw_all_files and all(sample.is_whole for sample in samples)
    sampled = replace(listed, events=[sample.file for sample in samples])

    with scratch_folder("preview", scratch) as out:
        files, parser = parse_snapshots([sampled], Parser(input, clean.years, None, out, input.date_order))
        files, date_order = _settle(files, samples, parser, saw_all_rows)
        # Any order lets dated cell tables be read while the true one is not known.
        assumed_order = date_order or (None if saw_all_rows else "day_first")
        reading = parser.input.model_copy(update={"date_order": assumed_order})
        validation = clean_records(ParsedRecords.of([sampled], files, reading), out, clean, shards=1)
        events = _events_with_or_without_a_place(out)

    _refuse_if_unfit(validation, snapshot.name, clean, min_count, saw_all_files, saw_all_rows)
    has_positions = bool(validation.cells or validation.rows_kept)
    settled = {"date_order": date_order, "timezone": reading.timezone if has_positions else input.timezone}
    is_undated = events.empty or (date_order is None and not saw_all_rows and _has_day_and_month(files))
    local_times = events["time"].dt.tz_localize("UTC").dt.tz_convert(reading.zone)
    return Preview(
        columns=next((file.columns for file in validation.files if file.rows_read), {}),
        cell_columns=open_table(sampled.cells[0], cell_layout_for(files, reading)).columns if sampled.cells else {},
        input=validation.input.model_copy(update=settled),
        rows_sampled=validation.rows_read,
        rejected=validation.rejected,
        first_time=None if is_undated else local_times.min().to_pydatetime(),
        last_time=None if is_undated else local_times.max().to_pydatetime(),
        groups=_common_groups(events, min_count),
        has_unnamed_numbers=are_unnamed_numbers(total_tally(files).group_codes, group_columns(files)),
        area=_bounding_box(events),
        saw_all_rows=saw_all_rows,
        waits_for_cells=not sampled.cells and "unknown_cell" in validation.rejected,
    )


def _settle(
    files: list[ParsedFile], samples: Sequence[FileSample], parser: Parser, saw_all_rows: bool
) -> tuple[list[ParsedFile], DateOrder | None]:
    """The end of the first pass. Dates that fit both orders are a fault only if no other rows could settle them."""
    date_order = None
    try:
        files, date_order = settle_date_order(files, parser)
    except DataError:
        if saw_all_rows:
            raise
    for file, sample in zip(files, samples, strict=True):
        file.parsed.tally.rows["malformed_row"] += sample.malformed_rows
    return files, date_order


def _has_day_and_month(files: Sequence[ParsedFile]) -> bool:
    """Whether some dates would be other dates in the other order."""
    return total_tally(files).date_orders["both"] > 0


def _events_with_or_without_a_place(out: Path) -> pd.DataFrame:
    """The clean events, and the rows whose only fault is an unknown cell, which a later cell table may mend."""
    columns = ["user", "time", "lat", "lon", "group"]
    clean = pd.read_parquet(out / "events", columns=columns)
    unplaced = pd.read_parquet(out / "rejected", columns=columns, filters=[("reason", "==", "unknown_cell")])
    return pd.concat([clean, unplaced.assign(lat=float("nan"), lon=float("nan"))])


def _refuse_if_unfit(
    validation: Validation, snapshot: str, clean: Clean, min_count: int, saw_all_files: bool, saw_all_rows: bool
) -> None:
    """The gate's checks that stop a run, as far as the sample can tell."""
    if not validation.rows_read:
        if saw_all_files and validation.snapshots:
            raise DataError(no_events(validation, snapshot))
        return
    has_group = any("group" in file.columns for file in validation.files)
    if saw_all_files and "group" in validation.input.columns and not has_group:
        raise DataError(no_group_column(validation))

    reasons = list(UNUSABLE)
    if _cells_may_yet_be_known(validation, saw_all_rows):
        reasons.remove("unknown_cell")
    unusable = sum(validation.rejected.get(reason, 0) for reason in reasons)
    limit = clean.max_rejected_share if saw_all_rows else max(clean.max_rejected_share, MOSTLY)
    if unusable / validation.rows_read > limit:
        raise DataError(too_many_unusable(validation, snapshot, clean, min_count, reasons))


def _cells_may_yet_be_known(validation: Validation, saw_all_rows: bool) -> bool:
    """A cell table may come later, and the dates of one that is there may cover the rows that were not sampled."""
    if not validation.cell_files:
        return True
    return not saw_all_rows and dates_are_at_fault(validation)


def _common_groups(events: pd.DataFrame, min_count: int) -> list[str]:
    users = events.groupby("group")["user"].nunique().sort_values(ascending=False, kind="stable")
    return users.index[has_enough_people(users.to_frame("users"), min_count)].tolist()


def _bounding_box(events: pd.DataFrame) -> BoundingBox | None:
    lat = events["lat"].dropna()
    lon = events["lon"].dropna()
    if lat.empty:
        return None
    return BoundingBox(south=float(lat.min()), west=float(lon.min()), north=float(lat.max()), east=float(lon.max()))

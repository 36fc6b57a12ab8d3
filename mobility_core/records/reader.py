"""Raw files to clean events. Training and scoring both read through `read_records`.

The first pass (`parsing`) turns each file into typed chunks. The second (`cleaning`) takes each shard's users from
all the chunks, places and sorts their events, and rejects what only a user's other events show to be wrong.
"""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mobility_core.arrays import batches
from mobility_core.errors import SettingsError
from mobility_core.execution.shards import map_shards
from mobility_core.execution.threads import thread_count
from mobility_core.files import remove, write_json
from mobility_core.records.cells import CellFile, CellIndex, cell_table, merge_cells, read_cells
from mobility_core.records.cleaning import Cleaner, clean_shards
from mobility_core.records.counting import RecordCounts, Rejection, add_counts
from mobility_core.records.countries import settle_codes
from mobility_core.records.gathering import Chunk, Shard
from mobility_core.records.layouts import cell_layout
from mobility_core.records.parsing import Parsed, Parser, Tally, prune
from mobility_core.records.placeholders import find_placeholder_fixes
from mobility_core.records.settings import Clean, DateOrder, GroupCodes, Input
from mobility_core.records.sources import File, Source, list_files
from mobility_core.records.summaries import summarize, write_summaries
from mobility_core.records.times import settle_order
from mobility_core.records.timezone import settle_timezone
from mobility_core.records.validation import REASONS, CellCoverage, Day, EventFile, Validation

__all__ = ["Snapshot", "Source", "Validation", "read_records"]

EVENTS_A_SHARD = 2_000_000
FULL_KEY_PARTS = 4  # of a cell id: country, network, area and cell
STRAY_HOUR_SHARE = 0.01  # an hour with less than this share of the busiest hour's events holds only stray rows
SECONDS_AN_HOUR = 3600
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Snapshot:
    """One delivery. A source is a file, a folder of files at any depth, or a frame."""

    name: str
    events: Sequence[Source]
    cells: Sequence[Source] = ()


@dataclass(frozen=True)
class ListedSnapshot:
    """A snapshot whose folders have been searched for files."""

    name: str
    events: Sequence[File]
    cells: Sequence[File]
    expects_events: bool  # it was given events, even if only as an empty folder


class ParsedFile(NamedTuple):
    snapshot: ListedSnapshot
    file: File
    parsed: Parsed


def read_records(
    snapshots: Sequence[Snapshot],
    out: Path,
    input: Input,
    clean: Clean,
    *,
    known_cells: pd.DataFrame | None = None,
    cache: Path | None = None,
    shards: int | None = None,
) -> Validation:
    """Fill `out` with `events/`, `rejected/`, `summaries/`, `cells.parquet` and `input.json`. Account for every row.

    Events are `user, user_id, time` (UTC), `lat, lon, is_fix, group`, sorted by user, time and position, in the shard
    `user % shards`. `known_cells` is an earlier `cells.parquet`, which the snapshots' own tables override. `cache`
    keeps the parsed files of this call, user ids included, and drops those of any other.
    """
    listed = [list_snapshot(snapshot) for snapshot in snapshots]
    out = out.absolute()
    for folder in (out / "events", out / "rejected"):
        remove(folder)
        folder.mkdir(parents=True)
    if cache:
        cache = cache.absolute()
        cache.mkdir(parents=True, exist_ok=True)
    event_files = [file for snapshot in listed for file in snapshot.events]
    cell_files = [file for snapshot in listed for file in snapshot.cells]
    input = settle_timezone(input, event_files, cell_files)

    with tempfile.TemporaryDirectory(prefix=".parsed-", dir=out) as scratch:
        Path(scratch).chmod(out.stat().st_mode)  # a cluster's workers write there too
        parser = Parser(input, clean.years, cache, Path(scratch), input.date_order)
        files, date_order = _parse(listed, parser)
        input = input.model_copy(update={"date_order": date_order})
        return clean_files(listed, files, out, input, clean, known_cells=known_cells, shards=shards)


def list_snapshot(snapshot: Snapshot) -> ListedSnapshot:
    """Each file is named under its snapshot, in text that can be stored whatever bytes its path holds."""

    def named(file: File) -> File:
        return replace(file, name=f"{snapshot.name}/{file.name}".encode(errors="replace").decode())

    return ListedSnapshot(
        name=snapshot.name,
        events=[named(file) for file in list_files(snapshot.events)],
        cells=[named(file) for file in list_files(snapshot.cells)],
        expects_events=len(snapshot.events) > 0,
    )


def _parse(snapshots: Sequence[ListedSnapshot], parser: Parser) -> tuple[list[ParsedFile], DateOrder | None]:
    """The first pass, and the order of day and month if the settings give it or the files have only one.

    Only a whole file shows its order, so a file that turns out to have the other one is parsed again.
    """
    owners = [snapshot for snapshot in snapshots for _ in snapshot.events]
    files = [file for snapshot in snapshots for file in snapshot.events]
    parsed = parser.parse(files)
    cache_entries = {each.folder for each in parsed}

    all_evidence = Tally.of([each.tally for each in parsed]).date_orders
    orders = [
        settle_order(each.tally.date_orders, all_evidence, parser.input, file.name)
        for file, each in zip(files, parsed, strict=True)
    ]
    other_order: DateOrder = "day_first" if parser.order == "month_first" else "month_first"
    misread = [index for index, order in enumerate(orders) if order == other_order]
    reparsed = replace(parser, order=other_order).parse([files[index] for index in misread])
    for index, each in zip(misread, reparsed, strict=True):
        parsed[index] = each
        cache_entries.add(each.folder)
    if parser.cache:
        prune(parser.cache, cache_entries)

    shown_orders = {order for order in orders if order}
    only_order = shown_orders.pop() if len(shown_orders) == 1 else None
    return list(map(ParsedFile, owners, files, parsed)), parser.input.date_order or only_order


def clean_files(
    snapshots: Sequence[ListedSnapshot],
    files: Sequence[ParsedFile],
    out: Path,
    input: Input,
    clean: Clean,
    *,
    known_cells: pd.DataFrame | None = None,
    shards: int | None = None,
) -> Validation:
    """All that follows the first pass."""
    cells, cell_files = _read_cell_tables(snapshots, files, input, known_cells)
    placed_cells = cell_table(cells)
    with (out / "cells.parquet").open("wb") as sink:
        pq.write_table(placed_cells, sink)

    input = input.model_copy(update={"group_codes": input.group_codes or _group_codes(files)})
    write_json(out / "input.json", input.model_dump(mode="json"))
    shards = _shard_count(_tally(files).rows["parsed"], shards)
    counts = _clean(files, CellIndex.of(cells), out, input, clean, shards)

    accounts = tuple(_account(number, file, counts) for number, file in enumerate(files))
    names = tuple(dict.fromkeys(snapshot.name for snapshot in snapshots if snapshot.expects_events))
    summaries = summarize(names, accounts, cell_files, counts, cells, input)
    write_summaries(summaries, out / "summaries")
    times = [EPOCH + timedelta(microseconds=time) for time in counts.extreme_times]
    has_position = cells["lat"].notna()
    return Validation(
        files=accounts,
        cell_files=tuple(cell_files),
        snapshots=names,
        cells=cells.loc[has_position, "cell"].nunique(),
        conflicting_cells=cells.loc[~has_position, "cell"].nunique(),
        cell_coverage=_coverage(placed_cells),
        users=counts.users,
        days=_days(summaries["days"]),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        input=input,
        summaries=summaries,
    )


def _tally(files: Sequence[ParsedFile]) -> Tally:
    return Tally.of([file.parsed.tally for file in files])


def _group_codes(files: Sequence[ParsedFile]) -> GroupCodes | None:
    column_names = {name for file in files for name in file.parsed.columns.get("group", ())}
    return settle_codes(_tally(files).group_codes, column_names) if column_names else None


def _read_cell_tables(
    snapshots: Sequence[ListedSnapshot], files: Sequence[ParsedFile], input: Input, known: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[CellFile]]:
    """All the snapshots' cell tables as one, and the account of each file."""
    rows_by_key_parts = _tally(files).key_parts
    usual_key_parts = max(sorted(rows_by_key_parts), key=rows_by_key_parts.__getitem__, default=FULL_KEY_PARTS)
    layout = cell_layout(input, int(usual_key_parts))
    tables = []
    accounts = []
    for snapshot in snapshots:
        if snapshot.cells:
            rows, cell_files = read_cells(snapshot.cells, layout, input, input.date_order)
            own_events = _tally([file for file in files if file.snapshot is snapshot])
            tables.append((rows, _period(own_events)))
            accounts += cell_files
    return merge_cells(tables, known), accounts


def _period(events: Tally) -> tuple[int, int] | None:
    """The seconds since 1970 at which some events start and stop, without stray rows."""
    if not events.hours:
        return None
    busiest = max(events.hours.values())
    hours = [int(hour) for hour, rows in events.hours.items() if rows / busiest >= STRAY_HOUR_SHARE]
    return min(hours) * SECONDS_AN_HOUR, (max(hours) + 1) * SECONDS_AN_HOUR


def _shard_count(events: int, asked: int | None) -> int:
    """The number that is asked for, or else the least power of two that keeps each shard small."""
    text = os.environ.get("MOBILITY_SHARDS") if asked is None else str(asked)
    if text:
        if not text.isdecimal() or int(text) < 1:
            raise SettingsError(f"The number of shards (MOBILITY_SHARDS) cannot be {text}: give a whole number from 1.")
        return int(text)
    shards = 1
    while shards * EVENTS_A_SHARD < events:
        shards *= 2
    return shards


def _clean(
    files: Sequence[ParsedFile], cells: CellIndex, out: Path, input: Input, clean: Clean, shards: int
) -> RecordCounts:
    """The second pass. A task has a shard for each thread."""
    chunks = []
    for number, (_, file, parsed) in enumerate(files):
        chunks += [Chunk(number, file.name, parsed.folder / str(chunk)) for chunk in range(parsed.chunks)]
    all_shards = [Shard(remainder, shards) for remainder in range(shards)]
    cleaner = Cleaner(
        chunks=chunks,
        cells=cells,
        placeholders=find_placeholder_fixes(chunks, cells, all_shards),
        group_codes=input.group_codes or "label",
        timezone=input.zone,
        max_speed_kmh=clean.max_speed_kmh,
        out=out,
    )
    tasks = [all_shards[some] for some in batches(shards, thread_count())]
    return add_counts(map_shards(partial(clean_shards, cleaner), tasks, threads=False))


def _account(number: int, parsed_file: ParsedFile, counts: RecordCounts) -> EventFile:
    snapshot, file, parsed = parsed_file
    rejected = Counter({reason: counts.rejected[Rejection(number, reason)] for reason in REASONS})
    rejected += Counter({reason: rows for reason, rows in parsed.tally.rows.items() if reason != "parsed"})
    return EventFile(
        name=_name_without_user(file, parsed),
        snapshot=snapshot.name,
        rows_read=parsed.tally.rows.total(),
        rejected=dict(rejected),
        header=parsed.header,
        columns=parsed.columns,
    )


def _name_without_user(file: File, parsed: Parsed) -> str:
    """A file of one user may be named after that user, or lie in a folder that is."""
    from_folders = [file.partition.get(column) for column in parsed.columns.get("user", ())]
    name = file.name
    for user in filter(None, [*parsed.tally.lone_users, *from_folders]):
        as_a_whole_word = rf"(?<![^\W_]){re.escape(user)}(?![^\W_])"
        name = re.sub(as_a_whole_word, "(user)", name)
    return name


def _coverage(cells: pa.Table) -> CellCoverage:
    """From the table of `cell_table`."""
    starts = pc.min(cells["valid_from"].cast(pa.timestamp("us", "UTC")), skip_nulls=False)
    ends = pc.max(cells["valid_to"].cast(pa.timestamp("us", "UTC")), skip_nulls=False)
    return CellCoverage(example=pc.min(cells["cell"]).as_py(), valid_from=starts.as_py(), valid_to=ends.as_py())


def _days(summary: pd.DataFrame) -> tuple[Day, ...]:
    rows = summary[summary["events"] > 0].to_dict("records")
    return tuple(Day(day=row["day"].date(), events=row["events"], users=row["users"]) for row in rows)

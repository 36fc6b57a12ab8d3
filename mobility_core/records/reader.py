"""Raw files to clean events. Training and scoring both read through `read_records`.

The first pass (`parsing`) turns each file into typed chunks. The second (`cleaning`) takes each shard's users from
all the chunks, places and sorts their events, and rejects what only a user's other events show to be wrong.
"""

import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from mobility_core.arrays import batches
from mobility_core.errors import SettingsError
from mobility_core.execution.shards import map_shards
from mobility_core.execution.threads import thread_count
from mobility_core.files import remove, write_json
from mobility_core.records.accounts import account_for
from mobility_core.records.cell_history import CellIndex, cell_table
from mobility_core.records.cleaning import Cleaner, clean_shards
from mobility_core.records.counting import RecordCounts, add_counts
from mobility_core.records.countries import settle_codes
from mobility_core.records.gathering import ParsedChunk, ShardIndex
from mobility_core.records.parsing import Parser
from mobility_core.records.placeholders import find_placeholder_fixes
from mobility_core.records.settings import Clean, GroupCodes, Input
from mobility_core.records.snapshots import (
    ListedSnapshot,
    ParsedFile,
    Snapshot,
    list_snapshot,
    parse_snapshots,
    read_cell_tables,
    settle_date_order,
    total_tally,
)
from mobility_core.records.sources import Source
from mobility_core.records.summaries import write_summaries
from mobility_core.records.timezone import settle_timezone
from mobility_core.records.validation import Validation

__all__ = ["Snapshot", "Source", "Validation", "read_records"]

EVENTS_A_SHARD = 2_000_000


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
    listed = [list_snapshot(snapshot, input) for snapshot in snapshots]
    out = out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    if cache:
        cache = cache.absolute()
        cache.mkdir(parents=True, exist_ok=True)
    event_files = [file for snapshot in listed for file in snapshot.events]
    cell_files = [file for snapshot in listed for file in snapshot.cells]
    input = settle_timezone(input, event_files, cell_files)

    with tempfile.TemporaryDirectory(prefix=".parsed-", dir=out) as scratch:
        Path(scratch).chmod(out.stat().st_mode)  # a cluster's workers write there too
        parser = Parser(input, clean.years, cache, Path(scratch), input.date_order)
        files, date_order = settle_date_order(parse_snapshots(listed, parser), parser)
        input = input.model_copy(update={"date_order": date_order})
        return clean_files(listed, files, out, input, clean, known_cells=known_cells, shards=shards)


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
    """All that follows the first pass. It fills `out` as `read_records` describes."""
    for folder in (out / "events", out / "rejected"):
        remove(folder)
        folder.mkdir()
    cells, cell_files = read_cell_tables(snapshots, files, input, known_cells)
    with (out / "cells.parquet").open("wb") as sink:
        pq.write_table(cell_table(cells), sink)

    input = input.model_copy(update={"group_codes": input.group_codes or _group_codes(files)})
    write_json(out / "input.json", input.model_dump(mode="json"))
    shards = _shard_count(total_tally(files).rows["parsed"], shards)
    counts = _clean(files, CellIndex.of(cells), out, input, clean, shards)

    validation = account_for(snapshots, files, cells, cell_files, counts, input)
    write_summaries(validation.summaries, out / "summaries")
    return validation


def _group_codes(files: Sequence[ParsedFile]) -> GroupCodes | None:
    column_names = {name for file in files for name in file.parsed.columns.get("group", ())}
    return settle_codes(total_tally(files).group_codes, column_names) if column_names else None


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
        chunks += [ParsedChunk(number, file.name, parsed.folder / str(chunk)) for chunk in range(parsed.chunks)]
    all_shards = [ShardIndex(remainder, shards) for remainder in range(shards)]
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

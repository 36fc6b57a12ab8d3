"""Raw files to clean events.

The first pass (`parsing`) turns each file into typed chunks. The second (`cleaning`) takes each shard's users from
all the chunks, places and sorts their events, and rejects what only a user's other events show to be wrong. A workspace
keeps the chunks in its `store`. `read_records` makes both passes at once, and keeps only the result.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from mobility_core.files import remove, scratch_folder, write_json
from mobility_core.records.accounts import account_for
from mobility_core.records.cell_history import write_cell_table
from mobility_core.records.cleaning import Cleaner, CleanShard
from mobility_core.records.counting import WeeklyCounts, add_shards
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records
from mobility_core.records.sources import Source
from mobility_core.records.summaries import write_summaries
from mobility_core.records.validation import Validation

__all__ = ["Snapshot", "Source", "Validation", "read_records"]


def read_records(
    snapshots: Sequence[Snapshot],
    out: Path,
    input: Input,
    clean: Clean,
    *,
    known_cells: pd.DataFrame | None = None,
    shards: int | None = None,
) -> Validation:
    """Fill `out` with `events/`, `rejected/`, `summaries/`, `cells.parquet` and `input.json`. Account for every row.

    Events are `user, user_id, time` (UTC), `lat, lon, is_fix, group`, sorted by user, time and position, in the shard
    `user % shards`. `known_cells` is an earlier `cells.parquet`, which the snapshots' own tables override.
    """
    out = out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with scratch_folder("parsed", out) as scratch:
        scratch.chmod(out.stat().st_mode)  # a cluster's workers write there too
        records = parse_records(snapshots, input, clean, scratch, known_cells=known_cells)
        return clean_records(records, out, clean, shards)


def clean_records(records: ParsedRecords, out: Path, clean: Clean, shards: int | None = None) -> Validation:
    """All that follows the first pass. It fills `out` as `read_records` describes."""
    for folder in (out / "events", out / "rejected"):
        remove(folder)
        folder.mkdir()
    write_cell_table(records.cells, out / "cells.parquet")
    write_json(out / "input.json", records.input.model_dump(mode="json"))

    cleaner = Cleaner.of(records.stored_files, records.cells, records.input, clean, shards=shards)
    validation = account_for(records, add_shards(cleaner.map(partial(_write_and_count, out))))
    write_summaries(validation.summaries, out / "summaries")
    return validation


def _write_and_count(out: Path, shard: CleanShard) -> WeeklyCounts:
    shard.write_events(out / "events")
    shard.write_rejected(out / "rejected")
    return shard.count()

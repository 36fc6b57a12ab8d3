"""The second pass: each shard's rows become its clean events, its part of the quarantine, and its counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Array, Bools, Ints
from mobility_core.execution.shards import shard_name
from mobility_core.execution.threads import in_threads
from mobility_core.records.cell_history import CellIndex
from mobility_core.records.counting import RecordCounts, add_counts, count_shard
from mobility_core.records.gathering import NO_GROUP, ParsedChunk, ShardIndex, ShardRows, cell_ids, gather
from mobility_core.records.placeholders import is_placeholder
from mobility_core.records.placing import PlacedRows, place_rows
from mobility_core.records.quarantine import write_quarantine
from mobility_core.records.settings import GroupCodes
from mobility_core.records.speed import impossible_events
from mobility_core.records.validation import REASONS

PARQUET_OPTIONS = {  # later stages read the events again and again, so these favour speed over size
    "use_dictionary": ["user", "user_id", "lat", "lon", "group"],
    "column_encoding": {"time": "DELTA_BINARY_PACKED"},
    "compression": "none",
    "row_group_size": 2**19,
    "write_statistics": False,
    "store_schema": False,
}


@dataclass(frozen=True)
class Cleaner:
    """All that the cleaning of any shard needs. It is small enough to send to another machine."""

    chunks: Sequence[ParsedChunk]
    cells: CellIndex
    placeholders: Array
    group_codes: GroupCodes
    timezone: str
    max_speed_kmh: float | None
    out: Path


def clean_shards(cleaner: Cleaner, shards: Sequence[ShardIndex]) -> RecordCounts:
    """Clean the shards side by side, and give their counts together."""
    return add_counts(in_threads(partial(_clean_shard, cleaner), shards))


def _clean_shard(cleaner: Cleaner, shard: ShardIndex) -> RecordCounts:
    rows = gather(cleaner.chunks, shard, cleaner.group_codes)
    is_fix = ~np.isnan(rows.lat) & ~is_placeholder(cleaner.placeholders, rows.lat, rows.lon)
    placed = place_rows(rows, cleaner.cells, is_fix)
    if cleaner.max_speed_kmh is not None:
        _reject_bursts(placed, cleaner.max_speed_kmh)

    name = shard_name(shard.remainder)
    with (cleaner.out / "events" / name).open("wb") as sink:
        pq.write_table(pa.table(_event_columns(rows, placed, placed.is_kept)), sink, **PARQUET_OPTIONS)
    rejected = _rejected_table(cleaner.chunks, rows, placed)
    write_quarantine(cleaner.out / "rejected" / name, rejected, cleaner.chunks, shard, cleaner.group_codes)
    return count_shard(cleaner.chunks, rows, placed, cleaner.timezone)


def _reject_bursts(placed: PlacedRows, max_speed_kmh: float) -> None:
    is_kept = placed.is_kept
    impossible = impossible_events(placed.tracks(is_kept), max_speed_kmh)
    placed.reject(np.flatnonzero(is_kept)[impossible], "too_fast")


def _event_columns(rows: ShardRows, placed: PlacedRows, chosen: Ints | Bools) -> dict[str, pa.Array]:
    user = placed.user[chosen]
    group = placed.group[chosen]
    return {
        "user": pa.array(rows.user_numbers[user]),
        "user_id": pa.DictionaryArray.from_arrays(user, rows.user_ids, safe=False),
        "time": pa.array(placed.time[chosen].view("M8[us]")),
        "lat": pa.array(placed.lat[chosen], from_pandas=True),
        "lon": pa.array(placed.lon[chosen], from_pandas=True),
        "is_fix": pa.array(placed.is_fix[chosen]),
        "group": pa.DictionaryArray.from_arrays(group, rows.groups, mask=group == NO_GROUP, safe=False),
    }


def _rejected_table(chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows) -> pa.Table:
    """The rejected rows in the order of their chunks. A row that was not placed shows its own coordinates, if any."""
    rejected = np.flatnonzero(~placed.is_kept)
    rejected = rejected[np.argsort(placed.row[rejected])]
    row = placed.row[rejected]
    is_unplaced = np.isnan(placed.lat[rejected])
    columns = _event_columns(rows, placed, rejected) | {
        "lat": pa.array(np.where(is_unplaced, rows.lat[row], placed.lat[rejected]), from_pandas=True),
        "lon": pa.array(np.where(is_unplaced, rows.lon[row], placed.lon[rejected]), from_pandas=True),
        "cell": cell_ids(chunks, rows, row),
        "reason": pa.array(REASONS).take(placed.reason[rejected]),
        "source": pa.array([chunk.file_name for chunk in chunks], pa.string()).take(rows.chunk[row]),
    }
    return pa.table(columns)

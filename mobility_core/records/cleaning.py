"""The second pass: each shard's rows become its clean events, its part of the quarantine, and its counts."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Array, Bools, Ints, batches
from mobility_core.errors import SettingsError
from mobility_core.execution.shards import map_shards, shard_name
from mobility_core.execution.threads import in_threads, thread_count
from mobility_core.records.cell_history import CellIndex
from mobility_core.records.counting import WeeklyCounts, count_shard
from mobility_core.records.forgotten import Forgotten
from mobility_core.records.gathering import NO_GROUP, ParsedChunk, ShardIndex, ShardRows, cell_ids, gather
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.placeholders import find_placeholder_fixes, is_placeholder
from mobility_core.records.placing import PlacedRows, place_rows
from mobility_core.records.quarantine import write_quarantine
from mobility_core.records.settings import Clean, GroupCodes, Input
from mobility_core.records.speed import impossible_events
from mobility_core.records.validation import REASONS

EVENTS_A_SHARD = 2_000_000
PARQUET_OPTIONS = {  # these are working files, so they favour speed over size
    "use_dictionary": ["user", "user_id", "lat", "lon", "group"],
    "column_encoding": {"time": "DELTA_BINARY_PACKED"},
    "compression": "none",
    "row_group_size": 2**19,
    "write_statistics": False,
    "store_schema": False,
}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Cleaner:
    """All that the cleaning of any shard needs. It is small enough to send to another machine."""

    chunks: Sequence[ParsedChunk]
    shards: Sequence[ShardIndex]
    cells: CellIndex
    placeholders: Array
    group_codes: GroupCodes
    timezone: str
    max_speed_kmh: float | None

    @classmethod
    def of(
        cls,
        files: Sequence[StoredFile],
        cells: pd.DataFrame,
        input: Input,
        clean: Clean,
        *,
        interval: Interval = ALL_TIME,
        placeholders: Array | None = None,
        shards: int | None = None,
    ) -> Self:
        """For the files' rows in the `interval`. `cells` is as `merge_cells` gives it.

        The placeholders are looked for among those rows, unless they are given.
        """
        chunks = chunks_of(files, interval)
        count = _shard_count(sum(file.rows_around(interval) for file in files), shards)
        all_shards = [ShardIndex(remainder, count) for remainder in range(count)]
        index = CellIndex.of(cells)
        return cls(
            chunks=chunks,
            shards=all_shards,
            cells=index,
            placeholders=find_placeholder_fixes(chunks, index, all_shards) if placeholders is None else placeholders,
            group_codes=input.group_codes or "label",
            timezone=input.zone,
            max_speed_kmh=clean.max_speed_kmh,
        )

    def map(self, job: "Callable[[CleanShard], Result]") -> Iterator[Result]:
        """Clean each shard, and hand it to `job`, which must be able to travel as for `map_shards`."""
        tasks = [self.shards[some] for some in batches(len(self.shards), thread_count())]
        return chain.from_iterable(map_shards(partial(_side_by_side, self, job), tasks, threads=False))


@dataclass(frozen=True)
class CleanShard:
    """A shard's rows, each kept or with the reason for its rejection."""

    cleaner: Cleaner
    index: ShardIndex
    rows: ShardRows
    placed: PlacedRows

    def where(self, keep: Bools) -> Self:
        """With only some of the `placed` rows. The others have served as their neighbours."""
        if keep.all():
            return self
        is_taken = np.zeros(len(keep), bool)
        is_taken[self.placed.row[keep]] = True
        new_row = np.cumsum(is_taken) - 1
        placed = PlacedRows(**{name: column[keep] for name, column in vars(self.placed).items()})
        placed = replace(placed, row=new_row[placed.row])
        return replace(self, rows=self.rows.take(np.flatnonzero(is_taken)), placed=placed)

    def without(self, forgotten: Forgotten) -> Self:
        """The store of a clone may have been filled before the list of forgotten users reached it."""
        return self.where(~forgotten.has_keys(self.rows.user_numbers)[self.placed.user])

    def events(self) -> pa.Table:
        """`user, user_id, time` (UTC), `lat, lon, is_fix, group`, sorted by user, time and position."""
        return pa.table(self._columns(self.placed.is_kept))

    def write_events(self, folder: Path) -> None:
        with (folder / shard_name(self.index.remainder)).open("wb") as sink:
            pq.write_table(self.events(), sink, **PARQUET_OPTIONS)

    def write_rejected(self, folder: Path) -> None:
        """The rows that either pass rejected."""
        file = folder / shard_name(self.index.remainder)
        write_quarantine(file, self.rejected(), self.cleaner.chunks, self.index, self.cleaner.group_codes)

    def count(self) -> WeeklyCounts:
        return count_shard(self.cleaner.chunks, self.rows, self.placed, self.cleaner.timezone)

    def rejected(self) -> pa.Table:
        """Those of this pass, in the order of their chunks. A row that was not placed shows its own coordinates."""
        placed = self.placed
        chunks = self.cleaner.chunks
        rejected = np.flatnonzero(~placed.is_kept)
        rejected = rejected[np.argsort(placed.row[rejected])]
        row = placed.row[rejected]
        is_unplaced = np.isnan(placed.lat[rejected])
        columns = self._columns(rejected) | {
            "lat": pa.array(np.where(is_unplaced, self.rows.lat[row], placed.lat[rejected]), from_pandas=True),
            "lon": pa.array(np.where(is_unplaced, self.rows.lon[row], placed.lon[rejected]), from_pandas=True),
            "cell": cell_ids(chunks, self.rows, row),
            "reason": pa.array(REASONS).take(placed.reason[rejected]),
            "source": pa.array([chunk.file_name for chunk in chunks], pa.string()).take(self.rows.chunk[row]),
        }
        return pa.table(columns)

    def _columns(self, chosen: Ints | Bools) -> dict[str, pa.Array]:
        placed = self.placed
        user = placed.user[chosen]
        group = placed.group[chosen]
        return {
            "user": pa.array(self.rows.user_numbers[user]),
            "user_id": pa.DictionaryArray.from_arrays(user, self.rows.user_ids, safe=False),
            "time": pa.array(placed.time[chosen].view("M8[us]")),
            "lat": pa.array(placed.lat[chosen], from_pandas=True),
            "lon": pa.array(placed.lon[chosen], from_pandas=True),
            "is_fix": pa.array(placed.is_fix[chosen]),
            "group": pa.DictionaryArray.from_arrays(group, self.rows.groups, mask=group == NO_GROUP, safe=False),
        }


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


def _side_by_side(cleaner: Cleaner, job: Callable[[CleanShard], Result], shards: Sequence[ShardIndex]) -> list[Result]:
    """A task has a shard for each thread."""
    return list(in_threads(lambda shard: job(_clean(cleaner, shard)), shards))


def _clean(cleaner: Cleaner, shard: ShardIndex) -> CleanShard:
    rows = gather(cleaner.chunks, shard, cleaner.group_codes)
    is_fix = ~np.isnan(rows.lat) & ~is_placeholder(cleaner.placeholders, rows.lat, rows.lon)
    placed = place_rows(rows, cleaner.cells, is_fix)
    if cleaner.max_speed_kmh is not None:
        is_kept = placed.is_kept
        impossible = impossible_events(placed.tracks(is_kept), cleaner.max_speed_kmh)
        placed.reject(np.flatnonzero(is_kept)[impossible], "too_fast")
    return CleanShard(cleaner=cleaner, index=shard, rows=rows, placed=placed)

"""A workspace's store of events: each file is parsed once, and each of its rows is kept once.

    parsed/          the chunks of each file, under a hash of its contents and of the settings that read it
    weeks/           the counts of each week, which `weeks.py` works out again only when something reaches that week
    rejected/        the quarantine
    summaries/       the tables that the gate judges
    deliveries/      what `deliveries.py` remembers of the inbox
    index.json, cells.parquet, input.json
                     the snapshots' files, the cell table and the settings that last passed the gate

Whoever needs clean events takes those of a period from the chunks, with the present cell table.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Array
from mobility_core.files import read_json, remove, write_json
from mobility_core.hashing import digest
from mobility_core.records import parse_cache
from mobility_core.records.accounts import account_for
from mobility_core.records.cell_history import merge_cells, write_cell_table
from mobility_core.records.cleaning import Cleaner, CleanShard
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records, total_tally
from mobility_core.records.summaries import write_summaries
from mobility_core.records.tallies import FORGOTTEN
from mobility_core.records.validation import Validation
from mobility_core.records.weeks import account_by_week

log = logging.getLogger(__name__)

INDEX_FILE = "index.json"
CELLS_FILE = "cells.parquet"
INPUT_FILE = "input.json"


@dataclass(frozen=True)
class EventStore:
    """What it reads from its folder, it reads once. So make a new one to see a later state."""

    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", self.folder.absolute())  # a worker has another current folder

    @property
    def is_filled(self) -> bool:
        return (self.folder / INDEX_FILE).is_file()

    @cached_property
    def files(self) -> list[StoredFile]:
        """Those of the snapshots. There are none before the first update."""
        saved = self._index["files"] if self.is_filled else []
        return [StoredFile.from_json(file, self._cache) for file in saved]

    @cached_property
    def cell_table(self) -> pd.DataFrame | None:
        """The present one, if there is any."""
        file = self.folder / CELLS_FILE
        return pd.read_parquet(file) if file.is_file() else None

    @cached_property
    def input(self) -> Input:
        """With what the reader found, such as the time zone."""
        return Input.parse(self._index["input"])

    def files_of(self, snapshot: str) -> list[StoredFile]:
        return [file for file in self.files if file.name.startswith(f"{snapshot}/")]

    def summary(self, name: str) -> pd.DataFrame:
        """One of the summary tables of the last update."""
        return pd.read_parquet(self.folder / "summaries" / f"{name}.parquet")

    def parse(self, snapshots: Sequence[Snapshot], input: Input, clean: Clean, forgotten: Forgotten) -> ParsedRecords:
        """The first pass, for the files that have not had it. Readers see nothing of it."""
        self._cache.mkdir(parents=True, exist_ok=True)
        return parse_records(snapshots, input, clean, self._cache, cache=self._cache, forgotten=forgotten)

    @contextmanager
    def updating(
        self, snapshots: Sequence[Snapshot], input: Input, clean: Clean, forgotten: Forgotten = NOBODY
    ) -> Iterator[Validation]:
        """Take in what is new, and give the account of all the snapshots. Readers see it if the block succeeds."""
        records = self.parse(snapshots, input, clean, forgotten)
        if total_tally(records.files).left_out[FORGOTTEN]:
            log.warning("A snapshot has rows of forgotten users. They are not read, and `mobility forget` erases them.")
        placeholders = Cleaner.of(records.stored_files, records.cells, records.input, clean).placeholders
        validation = account_for(records, account_by_week(records, clean, placeholders, self.folder))
        write_summaries(validation.summaries, self.folder / "summaries")
        yield validation
        self._commit(records, clean, placeholders)

    def write_events(self, out: Path, interval: Interval = ALL_TIME) -> None:
        """Fill the new folder `out` with the snapshots' clean events in an interval, as `read_records` writes them."""
        out.mkdir(parents=True)
        list(self.events().cleaner(interval).map(partial(_write_events, out.absolute(), interval)))

    def events(self, deliveries: Sequence[StoredFile] = ()) -> ParsedEvents:
        """Those of the snapshots and of any `deliveries`, under the present cell table."""
        return ParsedEvents(
            files=[*self.files, *deliveries],
            cells=merge_cells([], known=self.cell_table),
            input=self.input,
            clean=Clean.parse(self._index["clean"]),
            placeholders=np.array([complex(*position) for position in self._index["placeholders"]], complex),
        )

    def keep_only(self, files: Sequence[StoredFile]) -> None:
        """Let readers see just these files, and delete all else that holds records. The next update makes it again."""
        if self.is_filled:
            write_json(self.folder / INDEX_FILE, self._index | {"files": [file.to_json() for file in files]})
        parse_cache.prune(self._cache, used={file.folder for file in files})
        for name in ("weeks", "rejected", "summaries", "events"):
            remove(self.folder / name)

    @property
    def _cache(self) -> Path:
        return self.folder / "parsed"

    @cached_property
    def _index(self) -> dict[str, Any]:
        return dict(read_json(self.folder / INDEX_FILE))

    def _commit(self, records: ParsedRecords, clean: Clean, placeholders: Array) -> None:
        """The index changes whenever the events do, so a later stage needs to depend on it alone."""
        settled_input = records.input.model_dump(mode="json")
        write_cell_table(records.cells, self.folder / CELLS_FILE)
        write_json(self.folder / INPUT_FILE, settled_input)
        index = {
            "input": settled_input,
            "clean": clean.model_dump(mode="json"),
            "cells": digest(self.folder / CELLS_FILE),
            "placeholders": [[position.real, position.imag] for position in placeholders.tolist()],
            "files": [file.to_json() for file in records.stored_files],
        }
        write_json(self.folder / INDEX_FILE, index)
        parse_cache.prune(self._cache, used=records.cache_entries)
        remove(self.folder / "events")  # an earlier release kept a copy of all the events there


def _write_events(out: Path, interval: Interval, shard: CleanShard) -> None:
    shard.where(interval.holds(shard.placed.time)).write_events(out)

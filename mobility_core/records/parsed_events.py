"""Parsed files with all that is needed to take clean events from them, for any stretch of time."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import pandas as pd

from mobility_core.arrays import Array
from mobility_core.records.cleaning import Cleaner, CleanShard
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.intervals import Interval
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, total_tally
from mobility_core.records.speed import reach_in_time

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class ParsedEvents:
    files: Sequence[StoredFile]
    cells: pd.DataFrame  # as `merge_cells` gives it
    input: Input  # with what the reader found
    clean: Clean
    placeholders: Array | None = None  # None: they are looked for among the rows that are cleaned
    unparsed: Counter[str] | None = None  # rows by reason. None for the store's files, which the gate has judged
    forgotten: Forgotten = NOBODY  # whom the files may still have

    @classmethod
    def of(cls, records: ParsedRecords, clean: Clean) -> Self:
        unparsed = total_tally(records.files).rows
        del unparsed["parsed"]
        return cls(files=records.stored_files, cells=records.cells, input=records.input, clean=clean, unparsed=unparsed)

    def map(self, function: Callable[[CleanShard], _Result], interval: Interval) -> Iterable[_Result]:
        """Over the shards of its `cleaner`, without the forgotten users."""
        return self.cleaner(interval).map(partial(_without_users, self.forgotten, function))

    def cleaner(self, interval: Interval) -> Cleaner:
        """For the rows in the interval, and their neighbours on both sides, which decide if they are too fast."""
        with_neighbours = interval.widened(reach_in_time(self.clean.max_speed_kmh))
        return Cleaner.of(
            self.files, self.cells, self.input, self.clean, interval=with_neighbours, placeholders=self.placeholders
        )


def _without_users(forgotten: Forgotten, function: Callable[[CleanShard], _Result], shard: CleanShard) -> _Result:
    return function(shard.without(forgotten))

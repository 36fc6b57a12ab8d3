"""Parsed files with all that is needed to take clean events from them, for any stretch of time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from mobility_core.arrays import Array
from mobility_core.records.cleaning import Cleaner
from mobility_core.records.intervals import Interval
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, total_tally
from mobility_core.records.speed import reach_in_time


@dataclass(frozen=True, eq=False)
class ParsedEvents:
    files: Sequence[StoredFile]
    cells: pd.DataFrame  # as `merge_cells` gives it
    input: Input  # with what the reader found
    clean: Clean
    placeholders: Array | None = None  # None: they are looked for among the rows that are cleaned
    unparsed: Counter[str] | None = None  # rows by reason. None for the store's files, which the gate has judged

    @classmethod
    def of(cls, records: ParsedRecords, clean: Clean) -> Self:
        unparsed = total_tally(records.files).rows
        del unparsed["parsed"]
        return cls(files=records.stored_files, cells=records.cells, input=records.input, clean=clean, unparsed=unparsed)

    def cleaner(self, interval: Interval) -> Cleaner:
        """For the rows in the interval, and their neighbours on both sides, which decide if they are too fast."""
        with_neighbours = interval.widened(reach_in_time(self.clean.max_speed_kmh))
        return Cleaner.of(
            self.files, self.cells, self.input, self.clean, interval=with_neighbours, placeholders=self.placeholders
        )

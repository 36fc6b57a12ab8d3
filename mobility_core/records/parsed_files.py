"""Files after the first pass, as the second pass needs them. They may be an input's, or come from the store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.errors import DataError
from mobility_core.records import times
from mobility_core.records.gathering import ParsedChunk
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.parse_cache import Parsed


@dataclass(frozen=True)
class StoredFile:
    name: str  # what messages and the quarantine call it
    folder: Path  # of its chunks
    chunks: int
    hours: dict[int, int]  # its parsed rows by hour since 1970
    key_parts: dict[str, int]  # its rows by the number of parts in their cell id

    @classmethod
    def of(cls, name: str, parsed: Parsed) -> Self:
        hours = dict(sorted((int(hour), rows) for hour, rows in parsed.tally.hours.items()))
        key_parts = dict(sorted(parsed.tally.key_parts.items()))
        return cls(name=name, folder=parsed.folder, chunks=parsed.chunks, hours=hours, key_parts=key_parts)

    def to_json(self) -> dict[str, Any]:
        """With the folder's name alone, so that the store can be moved."""
        return vars(self) | {"folder": self.folder.name}

    @classmethod
    def from_json(cls, saved: dict[str, Any], cache: Path) -> Self:
        fields = dict(saved)
        fields["folder"] = cache / saved["folder"]
        fields["hours"] = {int(hour): rows for hour, rows in saved["hours"].items()}
        return cls(**fields)

    @property
    def days(self) -> Ints:
        """Those on which it has rows, in UTC and counted from 1970."""
        return np.unique(np.array(list(self.hours), np.int64) * times.HOUR // times.DAY)

    def rows_around(self, interval: Interval) -> int:
        """Its rows in the hours that the interval touches."""
        touched = range(interval.start // times.HOUR, (interval.stop - 1) // times.HOUR + 1)
        return sum(rows for hour, rows in self.hours.items() if hour in touched)


def rows_by_hour(files: Iterable[StoredFile]) -> Counter[int]:
    hours = Counter[int]()
    for file in files:
        hours.update(file.hours)
    return hours


def chunks_of(files: Sequence[StoredFile], interval: Interval = ALL_TIME) -> list[ParsedChunk]:
    """The chunks that may have rows in the interval, and those of files in which no row has a time."""
    chunks = []
    for number, file in enumerate(files):
        if file.hours and not file.rows_around(interval):
            continue
        if not file.folder.is_dir():
            raise DataError(
                f"The stored events of {file.name} are gone. If a run has just changed them, try again. Otherwise "
                "fill the store again with `dvc repro --force validate`."
            )
        for chunk in range(file.chunks):
            chunks.append(ParsedChunk(number, file.name, file.folder / str(chunk), interval))
    return chunks

"""The store's memory of deliveries: files of new records, which arrive between one snapshot and the next.

They serve as history for answers, and never reach training, which DVC must be able to repeat from the snapshots.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from mobility_core.errors import DataError
from mobility_core.files import read_json, write_json
from mobility_core.records import parse_cache, times
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.row_times import first_time
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records, total_tally

_INDEX_FILE = "index.json"


@dataclass(frozen=True)
class Deliveries:
    """Only one process at a time may add to them."""

    folder: Path

    def files(self) -> list[StoredFile]:
        """In the order of the deliveries' names, whatever the order in which they came."""
        return [file for _, files in sorted(self._by_name().items()) for file in files]

    def remember(self, delivery: Path, input: Input, clean: Clean) -> None:
        """Parse a file or a folder, unless it is known. It is remembered even after it is deleted.

        New contents under an old name replace the old rows from their own first time on. So a correction replaces
        what it corrects, and a file that is overwritten with the next ten minutes loses nothing.
        """
        cache = self._cache
        cache.mkdir(parents=True, exist_ok=True)
        records = parse_records([Snapshot("input", [delivery])], input, clean, cache, cache=cache)
        _require_a_usable_row(records)
        new_files = [file for file in records.stored_files if file.hours]
        by_name = self._by_name()
        earlier = by_name.get(delivery.name, [])
        if not new_files or earlier[-len(new_files) :] == new_files:
            return

        start = first_time(chunks_of(new_files))
        kept = [replace(file, until=min(file.until, start)) for file in earlier if _begins_before(file, start)]
        by_name[delivery.name] = [*kept, *new_files]
        saved = {name: [file.to_json() for file in files] for name, files in by_name.items()}
        write_json(self.folder / _INDEX_FILE, saved)
        parse_cache.prune(cache, used={file.folder for files in by_name.values() for file in files})

    @property
    def _cache(self) -> Path:
        return self.folder.absolute() / "parsed"

    def _by_name(self) -> dict[str, list[StoredFile]]:
        index = self.folder / _INDEX_FILE
        saved = read_json(index) if index.is_file() else {}
        return {name: [StoredFile.from_json(file, self._cache) for file in files] for name, files in saved.items()}


def _begins_before(file: StoredFile, time: int) -> bool:
    return min(file.hours) * times.HOUR < time and first_time(chunks_of([file])) < time


def _require_a_usable_row(records: ParsedRecords) -> None:
    """Or else the delivery would be answered from the earlier ones alone, as if nothing were wrong."""
    rows = +total_tally(records.files).rows
    if rows and not rows["parsed"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rows.most_common())
        raise DataError(f"None of its rows can be used: {reasons}. Check the file, and the settings under input.")

"""The store's memory of deliveries: files of new records, which arrive between one snapshot and the next.

They serve as history for answers, and never reach training, which DVC must be able to repeat from the snapshots.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mobility_core.errors import DataError
from mobility_core.files import read_json, write_text
from mobility_core.hashing import digest
from mobility_core.records import parse_cache, times
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.row_times import first_time
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records, total_tally

_INDEX_FILE = "index.json"


class _Part(NamedTuple):
    """A file of a delivery."""

    contents: str  # a hash of the whole delivery, as it then was
    file: StoredFile


@dataclass(frozen=True)
class Deliveries:
    """Only one process at a time may add to them."""

    folder: Path

    def files(self, name: str | None = None) -> list[StoredFile]:
        """Those of one delivery, or of all in the order of their names, whatever the order in which they came."""
        by_name = self._parts_by_name()
        names = sorted(by_name) if name is None else [name]
        return [part.file for each in names for part in by_name.get(each, [])]

    def remember(self, delivery: Path, input: Input, clean: Clean) -> None:
        """Parse a file or a folder, unless it is known. It is remembered even after it is deleted.

        New contents under an old name replace the old rows from their own first time on. So a correction replaces
        what it corrects, and a file that is overwritten with the next ten minutes loses nothing. The same contents,
        read with other settings, replace their earlier reading whole.
        """
        cache = self._cache
        cache.mkdir(parents=True, exist_ok=True)
        contents = digest(delivery)
        records = parse_records([Snapshot("input", [delivery])], input, clean, cache, cache=cache)
        _require_a_usable_row(records)
        new_files = [file for file in records.stored_files if file.hours]
        if not new_files:
            return

        start = first_time(chunks_of(new_files))
        by_name = self._parts_by_name()
        kept = [
            part._replace(file=replace(part.file, until=min(part.file.until, start)))
            for part in by_name.get(delivery.name, [])
            if part.contents != contents and _begins_before(part.file, start)
        ]
        by_name[delivery.name] = [*kept, *(_Part(contents, file) for file in new_files)]
        self._save(by_name)

    @property
    def _cache(self) -> Path:
        return self.folder.absolute() / "parsed"

    def _parts_by_name(self) -> dict[str, list[_Part]]:
        index = self.folder / _INDEX_FILE
        by_name = defaultdict(list)
        for saved in read_json(index) if index.is_file() else []:
            file = StoredFile.from_json(saved["file"], self._cache)
            by_name[saved["delivery"]].append(_Part(contents=saved["contents"], file=file))
        return by_name

    def _save(self, by_name: Mapping[str, Sequence[_Part]]) -> None:
        """The chunks that the index no longer names are then deleted."""
        saved = []
        for name, parts in by_name.items():
            saved += [{"delivery": name, "contents": part.contents, "file": part.file.to_json()} for part in parts]
        write_text(self.folder / _INDEX_FILE, json.dumps(saved))
        parse_cache.prune(self._cache, used={part.file.folder for parts in by_name.values() for part in parts})


def _begins_before(file: StoredFile, time: int) -> bool:
    """The hours settle it for most files, whose rows then need not be opened."""
    first_hour = min(file.hours) * times.HOUR
    return first_hour + times.HOUR <= time or (first_hour < time and first_time(chunks_of([file])) < time)


def _require_a_usable_row(records: ParsedRecords) -> None:
    """Or else the delivery would be answered from the earlier ones alone, as if nothing were wrong."""
    rows = +total_tally(records.files).rows
    if rows and not rows["parsed"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rows.most_common())
        raise DataError(f"None of its rows can be used: {reasons}. Check the file, and the settings under input.")

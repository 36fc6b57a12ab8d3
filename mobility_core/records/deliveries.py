"""The store's memory of deliveries: files of new records, which arrive between one snapshot and the next.

They serve as history for answers, and never reach training, which DVC must be able to repeat from the snapshots.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mobility_core.errors import DataError
from mobility_core.files import read_json, write_text
from mobility_core.hashing import digest
from mobility_core.records import parse_cache
from mobility_core.records.feed_end import feed_end
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.parsed_files import StoredFile, rows_by_hour
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records, total_tally

_INDEX_FILE = "index.json"


class Remembered(NamedTuple):
    """A delivery as it was when it was read. A name that is overwritten has several, in the order of their reading."""

    name: str
    contents: str  # a hash
    files: list[StoredFile]

    @property
    def rows(self) -> int:
        return rows_by_hour(self.files).total()

    @property
    def end(self) -> int:
        """Microseconds since 1970, leaving strays aside. There must be a row."""
        end = feed_end(self.files)
        assert end, "Only files with rows are remembered."
        return end.time

    def replaces(self, previous: "Remembered") -> bool:
        is_read_again = self.contents == previous.contents
        return is_read_again or self.end <= previous.end


@dataclass(frozen=True)
class Deliveries:
    """Only one process at a time may change them."""

    folder: Path

    def all(self) -> list[Remembered]:
        index = self.folder / _INDEX_FILE
        remembered = []
        for saved in read_json(index) if index.is_file() else []:
            files = [StoredFile.from_json(file, self._cache) for file in saved["files"]]
            remembered.append(Remembered(name=saved["name"], contents=saved["contents"], files=files))
        return remembered

    def files(self) -> list[StoredFile]:
        """In the order of the deliveries' names, whatever the order in which they came."""
        return [file for each in sorted(self.all(), key=lambda each: each.name) for file in each.files]

    def remember(self, delivery: Path, input: Input, clean: Clean, forgotten: Forgotten = NOBODY) -> Remembered:
        """Parse a file or a folder, unless it is known. It is remembered even after it is deleted.

        New contents under an old name are the feed's next rows if they end later than the last did, and are added.
        Otherwise they are a correction, and replace those last contents. So does a new reading of the same contents.
        """
        cache = self._cache
        cache.mkdir(parents=True, exist_ok=True)
        contents = digest(delivery)
        records = parse_records([Snapshot("input", [delivery])], input, clean, cache, cache=cache, forgotten=forgotten)
        _require_a_usable_row(records)
        new = Remembered(delivery.name, contents, files=[file for file in records.stored_files if file.hours])
        if not new.files:
            return new

        remembered = self.all()
        previous = next((each for each in reversed(remembered) if each.name == new.name), None)
        if previous and new.replaces(previous):
            remembered.remove(previous)
        self.keep_only([*remembered, new])
        return new

    def withdraw(self, name: str) -> None:
        """Forget all that came under a name."""
        self.keep_only([each for each in self.all() if each.name != name])

    def keep_only(self, remembered: Sequence[Remembered]) -> None:
        """Remember just these, and delete the chunks of all others."""
        saved = [each._asdict() | {"files": [file.to_json() for file in each.files]} for each in remembered]
        write_text(self.folder / _INDEX_FILE, json.dumps(saved))
        parse_cache.prune(self._cache, used={file.folder for each in remembered for file in each.files})

    @property
    def _cache(self) -> Path:
        return self.folder.absolute() / "parsed"


def _require_a_usable_row(records: ParsedRecords) -> None:
    """Or else the delivery would be answered from the earlier ones alone, as if nothing were wrong."""
    rows = total_tally(records.files).rows
    if rows.total() and not rows["parsed"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rows.most_common() if count)
        raise DataError(f"None of its rows can be used: {reasons}. Check the file, and the settings under input.")

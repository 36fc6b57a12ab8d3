"""The account of a reading: every row is kept, or counted under a reason."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date, datetime
from typing import Any

import pandas as pd

from mobility_core.privacy import Privacy, suppress
from mobility_core.records.cells import CellFile
from mobility_core.records.settings import Input

REASONS = (
    "malformed_row",
    "missing_user",
    "rounded_user",
    "bad_time",
    "rounded_time",
    "implausible_time",
    "bad_position",
    "missing_cell",
    "duplicate",
    "unknown_cell",
    "conflicting_cell",
    "too_fast",
)
"""A row gets the first that applies."""


@dataclass(frozen=True)
class EventFile:
    name: str
    snapshot: str
    rows_read: int
    rejected: dict[str, int]
    header: list[str]
    columns: dict[str, list[str]]
    """The file's names for each role."""


@dataclass(frozen=True)
class Day:
    day: date
    """In `input.timezone`."""
    events: int
    users: int


@dataclass(frozen=True)
class Validation:
    files: tuple[EventFile, ...]
    cell_files: tuple[CellFile, ...]
    snapshots: tuple[str, ...]
    """The names of those that were given events."""
    cells: int
    conflicting_cells: int
    users: int
    days: tuple[Day, ...]
    first_time: datetime | None
    last_time: datetime | None
    input: Input
    """The settings, with the date order and the kind of group that the files showed. Scoring should read with these."""

    @property
    def rows_read(self) -> int:
        return sum(file.rows_read for file in self.files)

    @property
    def rows_kept(self) -> int:
        return self.rows_read - sum(self.rejected.values())

    @property
    def rejected(self) -> dict[str, int]:
        return dict(account(self.files)["rejected"])

    def files_of(self, snapshot: str) -> list[EventFile]:
        return [file for file in self.files if file.snapshot == snapshot]

    def to_json(self, min_count: int | None = None) -> dict[str, Any]:
        """With no user id, and no count of fewer than `min_count` people (default: that of `privacy`)."""
        rows = [("all", 0, self.users), *((day.day.isoformat(), day.events, day.users) for day in self.days)]
        counts = pd.DataFrame(rows, columns=["day", "events", "users"]).astype({"events": "Int64", "users": "Int64"})
        least = Privacy().min_count if min_count is None else min_count
        everyone, *days = suppress(counts, "users", least, also=["events"]).to_dict("records")
        return {
            **account(self.files),
            "users": everyone["users"],
            "first_time": self.first_time and self.first_time.isoformat(),
            "last_time": self.last_time and self.last_time.isoformat(),
            "cells": self.cells,
            "conflicting_cells": self.conflicting_cells,
            "input": self.input.model_dump(mode="json"),
            "snapshots": {name: account(self.files_of(name)) for name in self.snapshots},
            "files": [{"name": file.name, "snapshot": file.snapshot, **account([file])} for file in self.files],
            "cell_files": [asdict(file) for file in self.cell_files],
            "days": days,
        }


def account(files: Iterable[EventFile]) -> dict[str, Any]:
    """`rows_read`, `rows_kept` and `rejected` of some files together."""
    read, rejected = 0, Counter[str]()
    for file in files:
        read += file.rows_read
        rejected.update(file.rejected)
    return {"rows_read": read, "rows_kept": read - rejected.total(), "rejected": dict(sorted(rejected.items()))}

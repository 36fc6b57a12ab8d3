"""The account of a reading: every row is kept, or counted under a reason."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Any, TypeAlias

import pandas as pd

from mobility_core.privacy import Privacy, publish, publish_count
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
    "placeholder_position",
    "duplicate",
    "unknown_cell",
    "conflicting_cell",
    "too_fast",
)
"""Why a row can be rejected. A row gets the first that applies."""
UNUSABLE = tuple(reason for reason in REASONS if reason != "duplicate")
"""The reasons for which an event is lost. A duplicate's event is kept once."""
UNPLACED = ("unknown_cell", "conflicting_cell")
"""The reasons of rows whose cell has no position."""

Summaries: TypeAlias = Mapping[str, pd.DataFrame]
"""The summary tables by name. `summaries.COLUMNS` lists them."""


@dataclass(frozen=True)
class EventFile:
    name: str
    snapshot: str
    rows_read: int
    rejected: dict[str, int]  # rows by reason
    header: list[str]
    columns: dict[str, list[str]]  # the file's names for each role


@dataclass(frozen=True)
class Day:
    day: date  # in `input.timezone`
    events: int
    users: int


@dataclass(frozen=True)
class CellCoverage:
    """What the cell tables hold together, for telling why events do not find their cells."""

    example: str | None  # one of the ids
    valid_from: datetime | None  # the earliest start in UTC, or None if any is open
    valid_to: datetime | None  # the latest end in UTC, or None if any is open


@dataclass(frozen=True)
class Validation:
    """What was read, what was kept and what was rejected."""

    files: tuple[EventFile, ...]
    cell_files: tuple[CellFile, ...]
    snapshots: tuple[str, ...]  # the names of those that were given events
    cells: int
    conflicting_cells: int
    cell_coverage: CellCoverage
    users: int
    days: tuple[Day, ...]  # those with clean events
    first_time: datetime | None
    last_time: datetime | None
    input: Input  # with the time zone, date order and kind of group that the files showed. Scoring reads with these
    summaries: Summaries = field(compare=False, repr=False)

    @property
    def rows_read(self) -> int:
        return sum(file.rows_read for file in self.files)

    @property
    def rows_kept(self) -> int:
        return self.rows_read - sum(self.rejected.values())

    @property
    def rejected(self) -> dict[str, int]:
        """Rows by reason."""
        return rejected_rows(self.files)

    def files_of(self, snapshot: str) -> list[EventFile]:
        return [file for file in self.files if file.snapshot == snapshot]

    def to_json(self, min_count: int | None = None) -> dict[str, Any]:
        """As it may be published under `min_count` (default: that of `privacy`)."""
        min_count = Privacy().min_count if min_count is None else min_count
        days = pd.DataFrame([asdict(day) for day in self.days], columns=["day", "events", "users"])
        days = days.astype({"day": "str", "events": "Int64", "users": "Int64"})
        return {
            **_account(self.files),
            "users": publish_count(self.users, min_count),
            "first_time": self.first_time.isoformat() if self.first_time else None,
            "last_time": self.last_time.isoformat() if self.last_time else None,
            "cells": self.cells,
            "conflicting_cells": self.conflicting_cells,
            "input": self.input.model_dump(mode="json"),
            "snapshots": {name: _account(self.files_of(name)) for name in self.snapshots},
            "files": [{"name": file.name, "snapshot": file.snapshot, **_account([file])} for file in self.files],
            "cell_files": [asdict(file) for file in self.cell_files],
            "days": publish(days, min_count, figures=["events"]).to_dict("records"),
        }


def rejected_rows(files: Iterable[EventFile]) -> dict[str, int]:
    """The rejected rows of some files together, by reason in alphabetical order."""
    rejected = Counter[str]()
    for file in files:
        rejected.update(file.rejected)
    return dict(sorted(rejected.items()))


def _account(files: Sequence[EventFile]) -> dict[str, Any]:
    rows_read = sum(file.rows_read for file in files)
    rejected = rejected_rows(files)
    return {"rows_read": rows_read, "rows_kept": rows_read - sum(rejected.values()), "rejected": rejected}

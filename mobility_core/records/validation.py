"""The account of a reading."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Validation:
    rows_read: int
    rows_kept: int
    rejected: dict[str, int]

    def to_json(self, min_count: int = 16) -> dict[str, Any]:
        return {"rows_read": self.rows_read, "rows_kept": self.rows_kept, "rejected": self.rejected}

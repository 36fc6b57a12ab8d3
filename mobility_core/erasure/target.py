"""Which rows an erasure is after."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mobility_core.arrays import Bools, Ints
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.intervals import ALL_TIME
from mobility_core.records.times import NO_TIME, SECOND


@dataclass(frozen=True)
class Target:
    """Those of the `forgotten` users, and those from `before` a whole hour."""

    forgotten: Forgotten = NOBODY
    before: int = ALL_TIME.start  # microseconds since 1970

    @property
    def has_age_limit(self) -> bool:
        return self.before > ALL_TIME.start

    def is_expired(self, micros: Ints) -> Bools:
        return np.asarray((micros != NO_TIME) & (micros < self.before))

    def is_written_before(self, path: Path) -> bool:
        """Whether a file, or each file in a folder, last changed before the age limit."""
        files = filter(Path.is_file, [path, *path.rglob("*")])
        return all(file.stat().st_mtime * SECOND < self.before for file in files)

    def holds(self, user_keys: Ints, micros: Ints, with_undated: bool) -> Bools:
        """Rows with `NO_TIME` have no age of their own, so the caller says whether they have expired."""
        is_undated: Bools = micros == NO_TIME
        return self.forgotten.has_keys(user_keys) | self.is_expired(micros) | (is_undated & with_undated)

"""The working files in which one pass over a shard leaves its results for the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Array


@dataclass(frozen=True)
class ShardScratch:
    """One shard's tables in a working folder. Long tables are kept as a NumPy file a column, and mapped, not read."""

    folder: Path
    shard: Path

    def save_frame(self, table: str, frame: pd.DataFrame) -> None:
        frame.to_feather(self._file(f"{table}.feather"))

    def load_frame(self, table: str) -> pd.DataFrame:
        return pd.read_feather(self._file(f"{table}.feather"))

    def save_columns(self, table: str, columns: Mapping[str, Array]) -> None:
        """Add these columns to a table."""
        for name, column in columns.items():
            np.save(self._file(f"{table}-{name}.npy"), column)

    def load_columns(self, table: str, names: Sequence[str]) -> dict[str, Array]:
        """These columns of a table, read-only."""
        return {name: np.asarray(np.load(self._file(f"{table}-{name}.npy"), mmap_mode="r")) for name in names}

    def _file(self, name: str) -> Path:
        return self.folder / f"{self.shard.stem}-{name}"

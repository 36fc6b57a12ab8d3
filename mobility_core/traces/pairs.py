"""Linked windows in memory and on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Bools, Ints
from mobility_core.traces.traces import Sources

_VALUES = ("user", "partner", "step", "split")
_PATHS = ("source", "target", "random")


@dataclass(frozen=True, eq=False)
class Pairs:
    """Windows of one group, each with two windows of another that start at the same location and step."""

    groups: tuple[int, int]  # from and to, as indices into Domain.groups
    user: Ints  # (n,) who travelled the source
    partner: Ints  # (n,) who travelled the target
    step: Ints  # (n,) of the start
    split: Ints  # (n,)
    source: Ints  # (n, 1 + horizon), the start first
    target: Ints  # (n, 1 + horizon), the one with the closest radius of gyration
    random: Ints  # (n, 1 + horizon), one drawn at random

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, which: slice | Ints | Bools) -> "Pairs":
        return Pairs(self.groups, *(getattr(self, name)[which] for name in _VALUES + _PATHS))

    @property
    def sources(self) -> Sources:
        """All that a translator may see of them."""
        return Sources(self.source, self.step, np.full(len(self), self.groups[0]), self.groups[1])

    def write(self, file: Path) -> None:
        columns = {name: getattr(self, name) for name in _VALUES}
        for name in _PATHS:
            columns[name] = pa.FixedSizeListArray.from_arrays(getattr(self, name).ravel(), self.source.shape[1])
        with file.open("wb") as sink:
            pq.write_table(pa.table(columns), sink, compression="zstd")

    @classmethod
    def read(cls, files: Sequence[Path], groups: tuple[int, int], split: int | None = None) -> Self:
        """The pairs of one split, or of all, in order of user and step however they were sharded."""
        tables = (pq.ParquetFile(file).read() for file in files)
        table = pa.concat_tables(
            table if split is None else table.filter(table["split"].to_numpy() == split) for table in tables
        ).sort_by([("user", "ascending"), ("step", "ascending")])
        width = table["source"].type.list_size
        paths = (table[name].combine_chunks().flatten().to_numpy().reshape(-1, width) for name in _PATHS)
        return cls(groups, *(table[name].to_numpy() for name in _VALUES), *paths)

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

_SCALAR_COLUMNS = ("user", "party", "partner", "step", "split")
_WINDOW_COLUMNS = ("source", "target", "random")
PAIR_COLUMNS = _SCALAR_COLUMNS + _WINDOW_COLUMNS


@dataclass(frozen=True, eq=False)
class Pairs:
    """Windows of one group, each with two windows of another that start at the same location and step."""

    groups: tuple[int, int]  # from and to, as indices into Domain.groups
    user: Ints  # (n,) who travelled the source
    party: Ints  # (n,) of that user
    partner: Ints  # (n,) who travelled the target
    step: Ints  # (n,) of the start
    split: Ints  # (n,) TRAIN, VALIDATION or TEST
    source: Ints  # (n, 1 + horizon) locations, the start first
    target: Ints  # (n, 1 + horizon) the other group's window with the closest radius of gyration
    random: Ints  # (n, 1 + horizon) one of the other group's windows, drawn at random

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, which: slice | Ints | Bools) -> "Pairs":
        columns = {name: getattr(self, name)[which] for name in PAIR_COLUMNS}
        return Pairs(self.groups, **columns)

    @property
    def sources(self) -> Sources:
        """The part of the pairs that a translator may see."""
        from_group, to_group = self.groups
        return Sources(locations=self.source, step=self.step, group=np.full(len(self), from_group), to_group=to_group)

    def write(self, file: Path) -> None:
        """Write the pairs as Parquet, with each window as a list of locations."""
        scalars = {name: getattr(self, name) for name in _SCALAR_COLUMNS}
        windows = {name: _to_lists(getattr(self, name)) for name in _WINDOW_COLUMNS}
        with file.open("wb") as sink:
            pq.write_table(pa.table(scalars | windows), sink, compression="zstd")

    @classmethod
    def read(cls, files: Sequence[Path], groups: tuple[int, int], split: int | None = None) -> Self:
        """The pairs of one split, or of all, in order of user and step however they were sharded."""
        table = pa.concat_tables(_read_split(file, split) for file in files)
        table = table.sort_by([("user", "ascending"), ("step", "ascending")])
        scalars = {name: table[name].to_numpy() for name in _SCALAR_COLUMNS}
        windows = {name: _from_lists(table[name]) for name in _WINDOW_COLUMNS}
        return cls(groups, **scalars, **windows)


def _read_split(file: Path, split: int | None) -> pa.Table:
    table = pq.ParquetFile(file).read()
    if split is None:
        return table
    return table.filter(table["split"].to_numpy() == split)


def _to_lists(windows: Ints) -> pa.FixedSizeListArray:
    _, width = windows.shape
    return pa.FixedSizeListArray.from_arrays(windows.ravel(), width)


def _from_lists(column: pa.ChunkedArray) -> Ints:
    locations: Ints = column.combine_chunks().flatten().to_numpy()
    return locations.reshape(-1, column.type.list_size)

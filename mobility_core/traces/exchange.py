"""Passing records from one round of tasks to the next through files, so that none goes through the driver.

Each task of the first round writes one file, sorted by the task that is to receive each record. Each task of the
second round reads its own slice of every file.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Array
from mobility_core.files import atomic_write


class FileSlice(NamedTuple):
    """The records from `start` to before `stop` in a NumPy file."""

    file: Path
    start: int
    stop: int


class Partition(NamedTuple):
    """All that was sent to one receiver."""

    number: int
    slices: tuple[FileSlice, ...]  # one from each sender

    def read(self) -> Iterator[Array]:
        """The records of each sender, mapped into memory."""
        for piece in self.slices:
            yield np.load(piece.file, mmap_mode="r")[piece.start : piece.stop]


def structured_array(length: int, **columns: Array) -> Array:
    """Columns of `length` rows as one array of records with named fields. A column may have further axes."""
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(length, fields)
    for name, column in columns.items():
        records[name] = column
    return records


def send(records: Array, receiver: Array, receivers: int, file: Path) -> list[FileSlice]:
    """Write the records in order of their receiver's number, and return each receiver's slice of the file."""
    order = np.argsort(receiver, kind="stable")
    with atomic_write(file) as draft:
        np.save(draft, records[order])
    edges = np.searchsorted(receiver[order], np.arange(receivers + 1)).tolist()
    return [FileSlice(file, start, stop) for start, stop in pairwise(edges)]


def partitions(slices_by_sender: Iterable[list[FileSlice]]) -> list[Partition]:
    """Regroup what every sender's `send` returned by receiver."""
    slices_by_receiver = zip(*slices_by_sender, strict=True)
    return [Partition(number, slices) for number, slices in enumerate(slices_by_receiver)]

"""The files in which parsed rows wait for the second pass.

A chunk is two Arrow files: `.events` for the rows that parse, and `.rejected` for those that do not. Both are ordered
by slot, so that a shard's users are one run of rows whenever the number of shards is a power of two.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Ints

SLOTS = 2**16


def slots(users: Ints) -> Ints:
    """The low 16 bits of each user number, in reverse. Numbers with one remainder by a power of two are neighbours."""
    low_bits = np.unpackbits(users.astype("<u2").view(np.uint8), bitorder="little")
    return np.packbits(low_bits).view(">u2").astype(np.int32)


def run_of_shard(ordered_slots: Ints, shard: int, shards: int) -> slice:
    """The rows that can belong to a shard."""
    runs = int(np.gcd(shards, SLOTS))
    first_slot = slots(np.array([shard % runs])).item()
    start, stop = np.searchsorted(ordered_slots, np.array([first_slot, first_slot + SLOTS // runs], np.int32))
    return slice(int(start), int(stop))


def write_chunk(table: pa.Table, path: Path) -> None:
    """An empty table leaves no file."""
    if len(table):
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table.combine_chunks())


def open_chunk(path: Path) -> pa.RecordBatch:
    """Mapped into memory, so that only the rows that are used are read."""
    return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)

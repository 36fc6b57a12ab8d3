"""Array types, and the few array operations that several layers share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def mix(values: Array) -> NDArray[np.uint64]:
    """Scramble integers with SplitMix64: a hash that is the same on every machine and in every version."""
    x = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: NDArray[np.uint64] = x ^ (x >> np.uint64(31))
    return mixed


def hash_rows(rows: Ints) -> NDArray[np.uint64]:
    """One 64-bit hash for each row of an (n, width) array."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = mix(hashes ^ column.astype(np.uint64))
    return hashes


def find(ordered: Array, values: Array) -> Ints:
    """The index of each value in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(values), -1)
    index = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[index] == values, index, -1)


def distinct(keys: Array) -> tuple[Ints, Ints]:
    """Where each key first stands, in order, and which of those each item has."""
    from pandas import factorize

    kind = factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(kind), prepend=-1)), kind


def run_starts(*columns: Array) -> Ints:
    """The rows that differ from the one before in any column, and the first."""
    opens = np.zeros(len(columns[0]), bool)
    opens[:1] = True
    for column in columns:
        opens[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(opens)


def spans(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every index of the ranges [start, stop), as (the number of its range, the index)."""
    lengths = stops - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(lengths) - lengths))[owner]


def batches(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `count` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))

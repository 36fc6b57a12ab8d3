"""Array types, and the few array operations that several layers share."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
Array: TypeAlias = NDArray[Any]

NOT_FOUND = -1


def hash_integers(values: Array) -> Hashes:
    """SplitMix64, with its published constants: a hash that is the same on every machine and in every version."""
    x = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    hashes: Hashes = x ^ (x >> np.uint64(31))
    return hashes


def hash_rows(rows: Ints) -> Hashes:
    """One hash for each row of an (n, width) array."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = hash_integers(hashes ^ column.astype(np.uint64))
    return hashes


def find_sorted(ordered: Array, values: Array) -> Ints:
    """The index of each value in a sorted array, or NOT_FOUND."""
    if not len(ordered):
        return np.full(len(values), NOT_FOUND)
    index = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return np.where(ordered[index] == values, index, NOT_FOUND)


class Distinct(NamedTuple):
    """As from `np.unique`: `keys[first][inverse]` gives the keys back."""

    first: Ints  # (distinct keys,) where each first stands, rising
    inverse: Ints  # (keys,) an index into `first`


def distinct(keys: Array) -> Distinct:
    """The distinct keys in the order in which they appear. It hashes them, which is faster than sorting."""
    from pandas import factorize

    inverse, _ = factorize(keys)
    highest_so_far = np.maximum.accumulate(inverse)
    is_new = np.diff(highest_so_far, prepend=-1) > 0
    return Distinct(np.flatnonzero(is_new), inverse)


def run_starts(*columns: Array) -> Ints:
    """The first row, and each row that differs from the one before it in any column."""
    starts_run = np.zeros(len(columns[0]), bool)
    starts_run[:1] = True
    for column in columns:
        starts_run[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(starts_run)


class ExpandedRanges(NamedTuple):
    """The members of some ranges, laid end to end."""

    owner: Ints  # which of the ranges each member is in
    member: Ints


def expand_ranges(starts: Ints, stops: Ints) -> ExpandedRanges:
    """Every integer of the ranges [start, stop). For [5, 7) and [2, 3): owners 0, 0, 1 and members 5, 6, 2."""
    lengths = stops - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    members_before = np.cumsum(lengths) - lengths
    member = np.arange(len(owner)) + (starts - members_before)[owner]
    return ExpandedRanges(owner, member)


def batches(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `count` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))

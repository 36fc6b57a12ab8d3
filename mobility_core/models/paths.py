"""Counting paths and choosing among them. A path is a row of an (n, steps) array of locations.

A window is a path that begins with its start, the location which a source and its translation share.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Ints, hash_rows, run_starts


def start_of(windows: Ints) -> Ints:
    """(n,) the start of each of (n, 1 + horizon) windows."""
    return windows[:, 0]


def after_start(windows: Ints) -> Ints:
    """(n, horizon) the windows without their starts."""
    return windows[:, 1:]


def staying_at(starts: Ints, steps: int) -> Ints:
    """(n, steps) paths that never leave their (n,) starts."""
    return np.repeat(starts[:, None], steps, axis=1)


def stretch(paths: Ints, steps: int) -> Ints:
    """(n, steps) the paths cut short, or made longer by repeating their last location."""
    last_step = paths.shape[1] - 1
    return paths[:, np.minimum(np.arange(steps), last_step)]


class DistinctPaths(NamedTuple):
    """As from `np.unique`: `paths[inverse]` gives all the paths back."""

    paths: Ints  # (distinct paths, steps)
    inverse: Ints  # (n,) an index into `paths`


def distinct_paths(paths: Ints) -> DistinctPaths:
    """The distinct paths, in an order that does not depend on the order in which they are given."""
    _, first, inverse = np.unique(hash_rows(paths), return_index=True, return_inverse=True)
    return DistinctPaths(paths=paths[first], inverse=inverse)


def support(keys: Ints, values: Ints) -> Ints:
    """(n,) for each row, how many rows have both its key and its value. Neither may be negative."""
    possible_values = int(values.max(initial=0)) + 1
    combination, _ = pd.factorize(keys.astype(np.int64) * possible_values + values)
    return np.bincount(combination)[combination]


def winners(keys: Ints, *merits: Ints) -> Ints:
    """The row with the highest merit for each distinct key, in order of key. Each further merit breaks ties."""
    falling_merits = [-merit for merit in reversed(merits)]
    order = np.lexsort([*falling_merits, keys])  # the last array is compared first
    return order[run_starts(keys[order])]


def commonest(keys: Ints, paths: Ints) -> Ints:
    """(distinct keys, steps) the most common path of each key, in order of key.

    Of equally common paths, the one whose single steps are the most common wins.
    """
    path_number = distinct_paths(paths).inverse
    path_support = support(keys, path_number)
    step_support = np.sum([support(keys, locations) for locations in paths.T], axis=0)
    return paths[winners(keys, path_support, step_support, path_number)]


def argmax_of_runs(values: Array, lengths: Ints) -> Ints:
    """For runs of values that lie end to end, none of them empty, the index of each run's first maximum."""
    starts = np.cumsum(lengths) - lengths
    maxima = np.maximum.reduceat(values, starts)
    at_a_maximum = np.flatnonzero(values == maxima.repeat(lengths))
    return at_a_maximum[np.searchsorted(at_a_maximum, starts)]

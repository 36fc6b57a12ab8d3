"""Counting paths, which are the rows of an (n, steps) array of locations."""

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, hash_rows


def distinct_paths(paths: Ints) -> tuple[Ints, Ints]:
    """The distinct paths, in an order that does not depend on the input's, and each path's index among them."""
    _, first, index = np.unique(hash_rows(paths), return_index=True, return_inverse=True)
    return paths[first], index


def support(keys: Ints, values: Ints) -> Ints:
    """(n,) how many rows have the same key and value as each."""
    index = pd.factorize((keys.astype(np.int64) << 32) + values)[0]
    return np.bincount(index)[index]


def winners(keys: Ints, *merits: Ints) -> Ints:
    """The best row of each key, in order of key: by the first merit, and then by the next."""
    order = np.lexsort((*(-merit for merit in reversed(merits)), keys))
    return order[np.diff(keys[order], prepend=-1) > 0]


def commonest(keys: Ints, paths: Ints) -> Ints:
    """The most common path of each key, in order of key. Of equally common ones, the one whose steps are commonest."""
    index = distinct_paths(paths)[1]
    agreement = np.sum([support(keys, step) for step in paths.T], axis=0)
    return paths[winners(keys, support(keys, index), agreement, index)]


def stretch(paths: Ints, steps: int) -> Ints:
    """The paths cut to `steps`, or with their last location repeated up to it."""
    return paths[:, np.minimum(np.arange(steps), paths.shape[1] - 1)]

"""Counting moves so that no single user shows.

A move is whatever a model counts, given as one integer key, such as an origin and a destination. There is one rule: a
user's repeats of a move count no more than those of the move's `min_users`-th most frequent maker. So a move that
fewer users made counts nothing, and a user who made it a hundred times, where four others made it once, counts once.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Bools, Floats, Ints, find_sorted, run_starts


class MoveCounts(NamedTuple):
    keys: Array  # (moves,) sorted
    counts: Ints  # (moves,) each at least `min_users`


def move_keys(origin: Ints, destination: Ints, locations: int) -> Ints:
    """One integer for each origin and destination. `np.divmod` by the locations undoes it."""
    return origin * np.int64(locations) + destination


def count_moves(keys: Array, user: Ints, min_users: int) -> MoveCounts:
    """What a bundle may hold of the (n,) moves `keys` that the (n,) users made.

    The counts follow the rule, and are then rounded to multiples of `min_users`, so that none is exact.
    """
    unit = max(min_users, 1)
    repeats = _Repeats.of(keys, user)
    counts = np.bincount(repeats.move, weights=repeats.capped(unit), minlength=len(repeats.keys))
    is_common = counts > 0
    rounded = np.floor(counts[is_common] / unit + 0.5).astype(np.int64) * unit
    return MoveCounts(keys=repeats.keys[is_common], counts=rounded)


def move_weights(keys: Array, user: Ints, min_users: int) -> Floats:
    """(n,) how much each of the moves counts under the rule, from 0 to 1 in float32: a weight for training."""
    repeats = _Repeats.of(keys, user)
    weights = (repeats.capped(max(min_users, 1)) / repeats.times).astype(np.float32)
    return weights[find_sorted(repeats.codes, repeats.code_of_each)]


def made_by_enough(keys: Array, user: Ints, min_users: int) -> Bools:
    """(n,) whether at least `min_users` distinct users made each of the moves."""
    return move_weights(keys, user, min_users) > 0


class _Repeats(NamedTuple):
    """How often each user made each move, with a row for each such pair, in order of move."""

    keys: Array  # (moves,) sorted
    code_of_each: Ints  # (n,) one integer for the move and the user of each of the given moves
    codes: Ints  # (pairs,) the distinct ones, sorted
    move: Ints  # (pairs,) an index into `keys`
    times: Ints  # (pairs,)

    @classmethod
    def of(cls, keys: Array, user: Ints) -> "_Repeats":
        move_of_each, distinct_keys = pd.factorize(keys, sort=True)  # faster and leaner than np.unique
        user_of_each, users = pd.factorize(user)
        code_of_each = move_of_each * len(users) + user_of_each
        codes, times = np.unique(code_of_each, return_counts=True)
        return cls(keys=distinct_keys, code_of_each=code_of_each, codes=codes, move=codes // len(users), times=times)

    def capped(self, min_users: int) -> Ints:
        """(pairs,) `times`, cut down to those of the move's `min_users`-th most frequent maker, or to 0 without one."""
        first = run_starts(self.move)
        has_enough = np.diff(first, append=len(self.move)) >= min_users
        most_first = self.times[np.lexsort((-self.times, self.move))]
        cap = np.zeros(len(first), self.times.dtype)
        cap[has_enough] = most_first[first[has_enough] + min_users - 1]
        return np.minimum(self.times, cap[self.move])

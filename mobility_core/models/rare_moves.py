"""Counting moves so that no single user shows.

A move is whatever a model counts, given as one integer key, such as an origin and a destination. There is one rule: a
user's repeats of a move count no more than those of the move's `min_users`-th most frequent maker. So a move that
fewer users made counts nothing, and a user who made it a hundred times, where four others made it once, counts once.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Bools, Floats, Ints, find_sorted, run_starts
from mobility_core.traces.traces import Traces


class MoveCounts(NamedTuple):
    keys: Array  # (moves,) sorted
    counts: Ints  # (moves,) each at least `min_users`


def move_keys(origin: Ints, destination: Ints, locations: int) -> Ints:
    """One integer for each origin and destination. `np.divmod` by the locations undoes it."""
    return origin * np.int64(locations) + destination


def user_of_rows(traces: Traces) -> Ints:
    """(rows,) a number for the user of each row, in half the bytes of an id."""
    return np.repeat(traces.first_trip.astype(np.int32), traces.lengths)


def count_moves(keys: Array, user: Ints, min_users: int) -> MoveCounts:
    """What a bundle may hold of the (n,) moves `keys` that the (n,) users made.

    The counts follow the rule, and are then rounded to multiples of `min_users`, so that none is exact.
    """
    if min_users <= 1:
        return MoveCounts(*np.unique(keys, return_counts=True))
    return Repeats.of(keys, user).move_counts(min_users)


def move_weights(keys: Array, user: Ints, min_users: int, *, rare_times: int = 0) -> Floats:
    """(n,) how much each of the moves counts under the rule, from 0 to 1 in float32: a weight for training.

    All of a user's repeats of a rare move together count `rare_times`.
    """
    if min_users <= 1:
        return np.ones(len(keys), np.float32)
    made = _UserMoves.of(keys, user)
    cap = made.repeats().caps(min_users)
    capped = np.minimum(made.times, np.where(cap > 0, cap, rare_times)[made.move])
    weights = (capped / made.times).astype(np.float32)
    return weights[find_sorted(made.codes, made.code_of_each)]


def made_by_enough(keys: Array, user: Ints, min_users: int) -> Bools:
    """(n,) whether at least `min_users` distinct users made each of the moves."""
    return np.isin(keys, count_moves(keys, user, min_users).keys)


def rounded_counts(counts: Array, min_users: int) -> Ints:
    """To the nearest multiple of `min_users`."""
    unit = max(min_users, 1)
    rounded: Ints = np.floor(counts / unit + 0.5).astype(np.int64) * unit
    return rounded


class Repeats(NamedTuple):
    """All that the rule needs to know, in rows which say that so many users made a move so many times each.

    The rows are in order of move, and within a move the most `times` come first. The rows of separate sets of users
    can be merged, so that much data can be counted in parts.
    """

    keys: Array
    times: Ints
    users: Ints

    @staticmethod
    def of(keys: Array, user: Ints) -> "Repeats":
        """Of the (n,) moves `keys` that the (n,) users made."""
        return _UserMoves.of(keys, user).repeats()

    def caps(self, min_users: int) -> Ints:
        """(moves,) the times of each move's `min_users`-th most frequent maker, or 0 if it has none."""
        first = run_starts(self.keys)
        stop = np.append(first, len(self.keys))[1:]
        users_so_far = np.cumsum(self.users)
        users_of_earlier_moves = users_so_far[first] - self.users[first]
        deciding_row = np.searchsorted(users_so_far, users_of_earlier_moves + max(min_users, 1))
        return np.where(deciding_row < stop, self.times.take(deciding_row, mode="clip"), 0)

    def move_counts(self, min_users: int) -> MoveCounts:
        """As `count_moves` does."""
        first = run_starts(self.keys)
        cap = np.repeat(self.caps(min_users), np.diff(first, append=len(self.keys)))
        counts = np.add.reduceat(np.minimum(self.times, cap) * self.users, first)
        is_common = counts > 0
        return MoveCounts(keys=self.keys[first[is_common]], counts=rounded_counts(counts[is_common], min_users))


class _UserMoves(NamedTuple):
    """How often each user made each move, with a row for each such pair, in order of move."""

    keys: Array  # (moves,) sorted
    code_of_each: Ints  # (n,) one integer for the move and the user of each of the given moves
    codes: Ints  # (pairs,) the distinct ones, sorted
    move: Ints  # (pairs,) an index into `keys`
    times: Ints  # (pairs,)

    @classmethod
    def of(cls, keys: Array, user: Ints) -> "_UserMoves":
        move_of_each, distinct_keys = pd.factorize(keys, sort=True)  # faster and leaner than np.unique
        user_of_each, users = pd.factorize(user)
        code_of_each = move_of_each * len(users) + user_of_each
        codes, times = np.unique(code_of_each, return_counts=True)
        return cls(keys=distinct_keys, code_of_each=code_of_each, codes=codes, move=codes // len(users), times=times)

    def repeats(self) -> Repeats:
        most = self.times.max(initial=1)
        codes, users = np.unique(self.move * most + (most - self.times), return_counts=True)
        move, under_most = np.divmod(codes, most)
        return Repeats(keys=self.keys[move], times=(most - under_most).astype(np.int32), users=users.astype(np.int32))

"""Tables of where everybody went next, with back-off from longer suffixes to shorter ones.

A suffix is the last few locations of a window. There is a table for each length of suffix, with a row for each suffix
that training saw. The tables form a tree: a suffix is known by its oldest location, and by the row that the rest of
it has in the table before.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Bools, Floats, Ints, expand_ranges, find_sorted
from mobility_core.models.base import State
from mobility_core.models.prior import stay_or_popular
from mobility_core.models.rare_moves import count_moves, made_by_enough, move_keys
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE


class SuffixTable(NamedTuple):
    """What followed each suffix of one length. The fields' names are those of the stored arrays."""

    keys: Ints  # (suffixes,) sorted: the `move_keys` of a row of the table before and the oldest location
    offsets: Ints  # (suffixes + 1,) the suffix in row r has the entries offsets[r]:offsets[r + 1]
    successor: Ints  # (entries,) a location that followed the suffix
    share: Floats  # (entries,) of the suffix's transitions
    rest: Floats  # (suffixes,) the share that is left to the shorter suffix


class CountedSuffixes(NamedTuple):
    table: SuffixTable
    is_common: Bools  # (n,) whether enough users had the suffix of each transition for it to be in the table
    row: Ints  # (common transitions,) of their suffixes


def count_suffixes(keys: Ints, answer: Ints, user: Ints, domain: Domain, unseen: int = 1) -> CountedSuffixes:
    """The table of (n,) transitions, from the key of each one's suffix, its next location and its user.

    Each suffix counts `unseen` more transitions, which make its rest. Its rare transitions add to that, counted
    together as one move to somewhere else, so that the common ones do not look surer than they are.
    """
    is_common = made_by_enough(keys, user, domain.min_users)
    user = user[is_common]
    row, suffixes = pd.factorize(keys[is_common], sort=True)  # faster and leaner than np.unique
    moves = move_keys(row, answer[is_common], domain.size)
    common = count_moves(moves, user, domain.min_users)
    is_rare = ~np.isin(moves, common.keys)
    rare = count_moves(row[is_rare], user[is_rare], domain.min_users)

    rest = np.full(len(suffixes), unseen)
    rest[rare.keys] += rare.counts
    entry_row, successor = np.divmod(common.keys, domain.size)
    share_of_one = 1 / (np.bincount(entry_row, weights=common.counts, minlength=len(suffixes)) + rest)
    table = SuffixTable(
        keys=suffixes,
        offsets=np.searchsorted(entry_row, np.arange(len(suffixes) + 1)).astype(np.int32),
        successor=successor.astype(np.int32),
        share=(common.counts * share_of_one[entry_row]).astype(np.float32),
        rest=(rest * share_of_one).astype(np.float32),
    )
    return CountedSuffixes(table=table, is_common=is_common, row=row)


def back_off(tables: Sequence[SuffixTable], windows: Ints, current: Ints, popularity: Floats) -> Floats:
    """(n, locations) the probabilities after (n, tables) windows.

    From the longest suffix to the shortest, each shares out the weight that the longer ones have left. What then
    remains goes to the (n,) `current` locations and to the popular ones.
    """
    weight_left = np.ones(len(windows))
    terms = []
    for matches in reversed(_match(tables, windows, locations=len(popularity))):
        terms.append(_share_out(matches, weight_left))
        weight_left[matches.window] *= matches.table.rest[matches.row]

    probabilities = stay_or_popular(current, popularity, weight_left)
    for term in reversed(terms):  # the smallest first, so that rounding loses the least
        probabilities[term.window, term.successor] += term.share
    return probabilities


def tables_to_state(tables: Sequence[SuffixTable]) -> State:
    return {f"{name}{number}": array for number, table in enumerate(tables) for name, array in table._asdict().items()}


def tables_from_state(state: Mapping[str, Array], count: int) -> list[SuffixTable]:
    return [SuffixTable._make(state[f"{name}{number}"] for name in SuffixTable._fields) for number in range(count)]


class _SuffixMatches(NamedTuple):
    """The windows whose suffix is in a table."""

    table: SuffixTable
    window: Ints  # (matches,) an index into the windows
    row: Ints  # (matches,) of the table


class _SuccessorShares(NamedTuple):
    """What one table adds to the probabilities."""

    window: Ints
    successor: Ints
    share: Floats


def _match(tables: Sequence[SuffixTable], windows: Ints, locations: int) -> list[_SuffixMatches]:
    """The matches in each table, from the shortest suffix on. A window drops out at its first unseen suffix."""
    matches = []
    window = np.arange(len(windows))
    row: Ints = np.zeros(len(windows), np.int64)
    for length, table in enumerate(tables, start=1):
        oldest = windows[window, -length]
        row = find_sorted(table.keys, move_keys(row, oldest, locations))
        was_seen = (oldest != NOWHERE) & (row != NOT_FOUND)
        window = window[was_seen]
        row = row[was_seen]
        matches.append(_SuffixMatches(table=table, window=window, row=row))
    return matches


def _share_out(matches: _SuffixMatches, weight: Floats) -> _SuccessorShares:
    """Divide the weight of each matched window among the successors of its suffix."""
    table = matches.table
    entries = expand_ranges(table.offsets[matches.row], table.offsets[matches.row + 1])
    window = matches.window[entries.owner]
    return _SuccessorShares(
        window=window,
        successor=table.successor[entries.member],
        share=weight[window] * table.share[entries.member],
    )

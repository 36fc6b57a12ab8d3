"""Markov chains over everybody's transitions, with back-off from longer suffixes to shorter ones.

A suffix is the last few locations of a window. There is a table for each length of suffix, with a row for each suffix
that training saw. The tables form a tree: a suffix is known by its oldest location, and by the row that the rest of
it has in the table before.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Floats, Ints, expand_ranges, find_sorted
from mobility_core.models.base import Run, State
from mobility_core.models.baselines.transitions import count_transitions
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.rare_moves import made_by_enough, move_keys, user_of_rows
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import NOWHERE, Queries, Traces


class SuffixTable(NamedTuple):
    """The `Transitions` from the suffixes of one length. The fields' names are those of the stored arrays."""

    keys: Ints  # (suffixes,) sorted, from `MarkovChain._key`
    offsets: Ints
    successor: Ints
    share: Floats
    rest: Floats  # which is left to the shorter suffix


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


class MarkovChain(Stepwise[Section]):
    """The longest suffix seen in training decides.

    All the shorter ones together weigh less than one of its transitions, so they only break its ties and fill the
    ranks after it.
    """

    compared_whole = True

    popularity: Floats  # (locations,)
    tables: list[SuffixTable]  # for suffixes of 1, 2 and so on up to `order` locations

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain)
        self.tables = []
        user = user_of_rows(traces)
        answers = np.flatnonzero(traces.split == TRAIN).astype(np.int32)  # rows of the traces
        suffix_row: Ints = np.zeros(len(answers), np.int32)  # every answer follows the empty suffix
        for length in range(1, self.order + 1):
            long_enough = traces.run_length[answers] > length
            answers = answers[long_enough]
            key = self._key(suffix_row[long_enough], traces.location[answers - length])

            is_common = made_by_enough(key, user[answers], self.domain.min_users)
            answers = answers[is_common]
            suffix_row, keys = pd.factorize(key[is_common], sort=True)  # faster and leaner than np.unique
            transitions = count_transitions(suffix_row, traces.location[answers], user[answers], len(keys), self.domain)
            self.tables.append(SuffixTable(keys, *transitions))

    def _key(self, row: Ints, location: Ints) -> Ints:
        """One integer for each pair of a table's row and a location."""
        return move_keys(row, location, self.domain.size)

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        # From the longest suffix to the shortest, each shares out the weight that the longer ones have left.
        weight_left = np.ones(len(windows))
        terms = []
        for matches in reversed(self._match(windows)):
            terms.append(_share_out(matches, weight_left))
            weight_left[matches.window] *= matches.table.rest[matches.row]

        current = windows[:, -1]
        probabilities = stay_or_popular(current, self.popularity, weight_left)
        for term in reversed(terms):  # the smallest first, so that rounding loses the least
            probabilities[term.window, term.successor] += term.share
        return probabilities

    def _match(self, windows: Ints) -> list[_SuffixMatches]:
        """The matches in each table, from the shortest suffix on. A window drops out at its first unseen suffix."""
        matches = []
        window = np.arange(len(windows))
        row: Ints = np.zeros(len(windows), np.int64)
        for length, table in enumerate(self.tables, start=1):
            oldest = windows[window, -length]
            row = find_sorted(table.keys, self._key(row, oldest))
            was_seen = (oldest != NOWHERE) & (row != NOT_FOUND)
            window = window[was_seen]
            row = row[was_seen]
            matches.append(_SuffixMatches(table=table, window=window, row=row))
        return matches

    def state(self) -> State:
        state: State = {"popularity": self.popularity}
        for number, table in enumerate(self.tables):
            for name, array in table._asdict().items():
                state[f"{name}{number}"] = array
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]
        self.tables = []
        for number in range(self.order):
            arrays = {name: state[f"{name}{number}"] for name in SuffixTable._fields}
            self.tables.append(SuffixTable(**arrays))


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

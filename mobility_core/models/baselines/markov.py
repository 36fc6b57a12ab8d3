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
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import NOWHERE, Queries, Traces


class SuffixTable(NamedTuple):
    """What followed each suffix of one length. The fields' names are those of the stored arrays."""

    keys: Ints  # (suffixes,) sorted, from `MarkovChain._key`
    offsets: Ints  # (suffixes + 1,) the suffix in row r has the entries offsets[r]:offsets[r + 1]
    successor: Ints  # (entries,) a location that followed the suffix
    share: Floats  # (entries,) how often it did, divided by one more than the suffix's transitions
    rest: Floats  # (suffixes,) the share of that one more transition, which is left to the shorter suffix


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

    popularity: Floats  # (locations,)
    tables: list[SuffixTable]  # for suffixes of 1, 2 and so on up to `order` locations

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain.size)
        self.tables = []
        answers = np.flatnonzero(traces.split == TRAIN).astype(np.int32)  # rows of the traces
        suffix_row: Ints = np.zeros(len(answers), np.int32)  # every answer follows the empty suffix
        for length in range(1, self.order + 1):
            long_enough = traces.run_length[answers] > length
            answers = answers[long_enough]
            suffix_row = suffix_row[long_enough]
            key = self._key(suffix_row, traces.location[answers - length])
            suffix_row, keys = pd.factorize(key, sort=True)  # faster and leaner than np.unique
            self.tables.append(self._count(keys, suffix_row, traces.location[answers]))

    def _key(self, row: Ints, location: Ints) -> Ints:
        """One integer for each pair of a table's row and a location. `np.divmod` by the locations undoes it."""
        return row * np.int64(self.domain.size) + location

    def _count(self, keys: Ints, suffix_row: Ints, answer: Ints) -> SuffixTable:
        """The table of the suffixes `keys`, from the row and the next location of each transition."""
        entries, counts = np.unique(self._key(suffix_row, answer), return_counts=True)
        row, successor = np.divmod(entries, self.domain.size)
        transitions = np.bincount(row, weights=counts, minlength=len(keys))
        share_of_one = 1 / (transitions + 1)
        return SuffixTable(
            keys=keys,
            offsets=np.searchsorted(row, np.arange(len(keys) + 1)).astype(np.int32),
            successor=successor.astype(np.int32),
            share=(counts * share_of_one[row]).astype(np.float32),
            rest=share_of_one.astype(np.float32),
        )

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

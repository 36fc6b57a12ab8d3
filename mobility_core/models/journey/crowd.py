"""What `journey` knows of the crowd: where people go from each location, and when and by whom each is visited.

A table that counted a training question's own answer would teach the network to trust the tables too much. So the
training users fall into folds, and a question sees a table that leaves its user's fold out. Table 0 counts everybody.
It answers all questions after training, and is the only one that is saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import ExpandedRanges, Floats, Ints, expand_ranges
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces

EVERYBODY = 0  # the number of the table that leaves nobody out
FOLDS = 8  # table f, from 1 to FOLDS, leaves fold f out
_BLOCKS_PER_FOLD = 4  # a fold is this many runs of users who arrived one after the other, spread over the period

# A span is a range of steps ahead: 1, then 2 to 3, then 4 to 12.
NEXT_SPAN, SHORT_SPAN, LONG_SPAN = range(3)
SPAN_ENDS = (1, 3, 12)

NO_GROUP_COLUMN = 0  # of small and unknown groups, of which nothing is counted
_MIN_GROUP_USERS = 50  # a group with fewer users is small
_MAX_GROUP_COLUMNS = 32  # NO_GROUP_COLUMN included. Saved turn keys depend on this number


class CrowdTables(NamedTuple):
    """Rounded shares, in one table or in several laid end to end. The fields' names are those in `state.npz`.

    A row describes one location in one table. A *lift* is the log of how much more often a location is visited under
    some condition than its popularity suggests. A *turn* is a move to another location, given either the location
    that the user came from or the user's group.
    """

    near: Ints  # (rows, candidates) the locations that are likeliest to follow this one
    ahead: Floats  # (rows, spans, candidates) the share of each of `near` in the steps that are so far ahead
    onward: Floats  # (rows, candidates) its share of the next steps, after a step whose last event was here
    later: Floats  # (rows, candidates) its share of the other locations that are seen soon before or after
    popularity: Floats  # (rows,) the log of the location's share of all steps, over the mean share
    staying: Floats  # (rows,) the share of the next steps that are at the same location
    hour_staying: Floats  # (rows, 24) the same for the next steps in each hour of the day
    hour_lift: Floats  # (rows, 24)
    day_lift: Floats  # (rows, 7) from Monday
    group_lift: Floats  # (rows, group columns)
    turn_from: Ints  # (turns,) sorted keys, from `turn_key` and `group_turn_key`
    turn_to: Ints  # (turns,) the location that is moved to
    turn_share: Floats  # (turns,) its share of the turns with that key


@dataclass(frozen=True, eq=False)
class Crowd:
    """The tables, and how to find things in them."""

    tables: CrowdTables
    group_columns: Ints  # (groups + 1,) from `group_columns`
    locations: int

    def row(self, table: Ints, location: Ints) -> Ints:
        """The row that describes a location in a table."""
        return table * self.locations + location

    def turns_after(self, row: Ints, came_from: Ints) -> ExpandedRanges:
        """The turns from the location of each row, of those who had come from `came_from`."""
        return self._turns(turn_key(row, came_from, self.locations))

    def turns_of_group(self, row: Ints, group: Ints) -> ExpandedRanges:
        """The turns from the location of each row, of the members of `group`."""
        return self._turns(group_turn_key(row, self.group_columns[group], self.locations))

    def _turns(self, keys: Ints) -> ExpandedRanges:
        """Each turn that has one of the keys: `owner` indexes the keys, and `member` the tables' turns."""
        first = np.searchsorted(self.tables.turn_from, keys)
        stop = np.searchsorted(self.tables.turn_from, keys, side="right")
        return expand_ranges(first, stop)


def join_tables(tables: Sequence[CrowdTables]) -> CrowdTables:
    """Tables 0, 1, 2 and so on, laid end to end."""
    return CrowdTables._make(np.concatenate(arrays) for arrays in zip(*tables, strict=True))


def turn_keys_per_row(locations: int) -> np.int64:
    """Each row has a key for every location that one may come from, and then one for every group column."""
    return np.int64(locations + _MAX_GROUP_COLUMNS)


def turn_key(row: Ints, came_from: Ints, locations: int) -> Ints:
    return row * turn_keys_per_row(locations) + came_from


def group_turn_key(row: Ints, group_column: Ints, locations: int) -> Ints:
    return row * turn_keys_per_row(locations) + locations + group_column


def assign_folds(traces: Traces) -> Ints:
    """(trips,) a fold from 1 to FOLDS. Users who arrive together, as a party does, nearly always share one."""
    first_trips, user_of_trip = np.unique(traces.first_trip, return_inverse=True)
    users = len(first_trips)
    first_rows = traces.offsets[first_trips]
    by_arrival = np.lexsort((traces.location[first_rows], traces.step[first_rows]))

    blocks = min(_BLOCKS_PER_FOLD * FOLDS, users)
    block_of_user = np.empty(users, np.int64)
    block_of_user[by_arrival] = np.arange(users) * blocks // users
    fold: Ints = 1 + block_of_user[user_of_trip] % FOLDS
    return fold


def group_columns(traces: Traces, domain: Domain) -> Ints:
    """(groups + 1,) each group's column in the tables: 1 for the largest, and so on, or else NO_GROUP_COLUMN.

    The extra entry at the end is the one that the group NOWHERE, which is -1, finds.
    """
    group_of_user = traces.group[np.unique(traces.first_trip)]
    users = np.bincount(group_of_user[group_of_user != NOWHERE], minlength=len(domain.groups) + 1)
    large_groups = min(int(np.count_nonzero(users >= _MIN_GROUP_USERS)), _MAX_GROUP_COLUMNS - 1)
    largest_first = np.argsort(-users, kind="stable")[:large_groups]
    columns = np.full(len(users), NO_GROUP_COLUMN, np.int32)
    columns[largest_first] = 1 + np.arange(large_groups)
    return columns

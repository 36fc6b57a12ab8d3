"""Trips in memory, and the questions that models are asked about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges, run_starts
from mobility_core.traces.early import EarlyViews
from mobility_core.traces.within import Within

NOWHERE = -1  # in place of a location or a group that is not known


@dataclass(frozen=True, eq=False)
class Traces:
    """The seen steps of many trips, end to end, a row each. A user's trips are adjacent and in order of time."""

    user: Ints  # (trips,)
    party: Ints  # (trips,) the same for users who may be travelling together: see `parties.py`
    group: Ints  # (trips,) an index into Domain.groups, or NOWHERE
    offsets: Ints  # (trips + 1,) trip t holds the rows offsets[t]:offsets[t + 1]
    step: Ints  # (rows,) rising within a trip, with gaps where the user was not seen
    location: Ints  # (rows,)
    split: Ints  # (rows,) TRAIN, VALIDATION or TEST
    within: Within | None = None  # (rows,) how each step ended
    early: EarlyViews | None = None  # (rows,) how each looked before it was over. Only training reads it

    @classmethod
    def from_rows(
        cls,
        user: Ints,
        trip: Ints,
        group: Ints,
        step: Ints,
        location: Ints,
        split: Ints,
        within: Within | None = None,
        party: Ints | None = None,
    ) -> Self:
        """From columns that are sorted by user, trip and step. With no `party`, every user travels alone."""
        party = user if party is None else party
        first_rows = run_starts(user, trip)
        return cls(
            user=user[first_rows].astype(np.int64),
            party=party[first_rows].astype(np.int64),
            group=group[first_rows].astype(np.int32),
            offsets=np.append(first_rows, len(user)),
            step=step.astype(np.int32),
            location=location.astype(np.int32),
            split=split.astype(np.int8),
            within=within,
        )

    @classmethod
    def join(cls, shards: Sequence["Traces"]) -> Self:
        """Shards as one, in order of user, so that the result does not depend on how they were sharded."""
        user = np.concatenate([shard.user for shard in shards])
        party = np.concatenate([shard.party for shard in shards])
        group = np.concatenate([shard.group for shard in shards])
        lengths = np.concatenate([shard.lengths for shard in shards])
        by_user = np.argsort(user, kind="stable")
        offsets = _offsets(lengths[by_user])

        new_first_rows = np.empty_like(by_user)
        new_first_rows[by_user] = offsets[:-1]
        shard_ends = np.cumsum([len(shard.user) for shard in shards])
        new_first_rows_by_shard = np.split(new_first_rows, shard_ends[:-1])

        def interleave(columns: list[Ints]) -> Ints:
            """One column of every shard, moved a shard at a time so that no index is as long as all the rows."""
            joined = np.empty(offsets[-1], columns[0].dtype)
            for shard, column, first_rows in zip(shards, columns, new_first_rows_by_shard, strict=True):
                shift = np.repeat(first_rows - shard.offsets[:-1], shard.lengths)
                joined[np.arange(len(shard)) + shift] = column
            return joined

        withins = [shard.within for shard in shards if shard.within is not None]
        early_views = [shard.early for shard in shards if shard.early is not None]
        return cls(
            user=user[by_user],
            party=party[by_user],
            group=group[by_user],
            offsets=offsets,
            step=interleave([shard.step for shard in shards]),
            location=interleave([shard.location for shard in shards]),
            split=interleave([shard.split for shard in shards]),
            within=Within.combine(withins, interleave) if withins else None,
            early=EarlyViews.combine(early_views, interleave) if early_views else None,
        )

    def __len__(self) -> int:
        return len(self.step)

    @property
    def lengths(self) -> Ints:
        """(trips,) the number of rows."""
        return np.diff(self.offsets)

    def trip(self, rows: Ints) -> Ints:
        """The trip that each row is in."""
        return np.searchsorted(self.offsets, rows, side="right") - 1

    @cached_property
    def first_trip(self) -> Ints:
        """(trips,) the first trip of each trip's user."""
        is_first = np.append(True, self.user[1:] != self.user[:-1])
        return np.maximum.accumulate(np.where(is_first, np.arange(len(self.user)), 0))

    def first_row_of_user(self, rows: Ints) -> Ints:
        """The first row of each row's user, over all their trips."""
        return self.offsets[self.first_trip[self.trip(rows)]]

    def where(self, keep: Bools) -> "Traces":
        """Only these rows. Trips left empty go."""
        kept_before = _offsets(keep)
        lengths = np.diff(kept_before[self.offsets])
        has_rows = lengths > 0
        return self._subset(has_rows, lengths[has_rows], keep)

    def of_trips(self, trips: Ints) -> "Traces":
        """Only these trips, with no temporary array as long as all the rows."""
        rows = expand_ranges(self.offsets[trips], self.offsets[trips + 1]).member
        return self._subset(trips, self.lengths[trips], rows)

    def _subset(self, trips: Ints | Bools, lengths: Ints, rows: Ints | Bools) -> "Traces":
        return Traces(
            user=self.user[trips],
            party=self.party[trips],
            group=self.group[trips],
            offsets=_offsets(lengths),
            step=self.step[rows],
            location=self.location[rows],
            split=self.split[rows],
            within=None if self.within is None else self.within[rows],
            early=None if self.early is None else self.early[rows],
        )

    @cached_property
    def run_length(self) -> Ints:
        """(rows,) how many gap-free steps of its trip end at each row, itself included."""
        starts_run = np.ones(len(self), bool)
        starts_run[1:] = np.diff(self.step) != 1
        starts_run[self.offsets[:-1]] = True
        rows = np.arange(len(self), dtype=np.int32)
        run_start = np.maximum.accumulate(np.where(starts_run, rows, 0))
        return rows - run_start + 1

    def windows(self, last: Ints, width: int) -> Ints:
        """(n, width) the gap-free locations that end at the rows `last`, with NOWHERE before a gap."""
        rows_back = np.arange(width - 1, -1, -1)
        rows = np.maximum(last[:, None] - rows_back, 0)
        is_gap_free = rows_back < self.run_length[last, None]
        return np.where(is_gap_free, self.location[rows], NOWHERE)

    def examples(self, window: int, split: int) -> Ints:
        """The last row of every gap-free window whose answer, the next row, is in `split`."""
        return np.flatnonzero((self.run_length[1:] > window) & (self.split[1:] == split))


def _offsets(lengths: Ints | Bools) -> Ints:
    """Where each of some pieces starts when they lie end to end, and where the last one ends."""
    return np.append(0, np.cumsum(lengths))


class Observed(NamedTuple):
    """The time that the records cover, for each query. It is counted in steps, so 10.25 is a quarter into step 10.

    A user who is last seen in step 10 has an unfinished last step if `until` is under 11, and has been silent since if
    it is over 11.
    """

    since: Floats  # (n,) float64
    until: Floats  # (n,) float64


@dataclass(frozen=True, eq=False)
class Queries:
    """Where will each user be, `ahead` steps after the row `last`? A model may read no row after `last`."""

    traces: Traces
    last: Ints  # (n,)
    ahead: Ints  # (n,) at least 1
    observed: Observed | None = None  # None: the papers' question, from long ago until the end of the row's step

    @classmethod
    def of(cls, traces: Traces, last: Ints, ahead: int = 1) -> Self:
        return cls(traces, last, np.full(len(last), ahead))

    def __len__(self) -> int:
        return len(self.last)

    def __getitem__(self, which: slice | Ints | Bools) -> "Queries":
        observed = self.observed and Observed(since=self.observed.since[which], until=self.observed.until[which])
        return Queries(self.traces, self.last[which], self.ahead[which], observed)

    @property
    def current_location(self) -> Ints:
        """(n,) of the row `last`."""
        return self.traces.location[self.last]

    @property
    def present_place(self) -> Ints:
        """(n,) where each user's last event was, if the traces tell, and otherwise `current_location`."""
        within = self.traces.within
        return self.current_location if within is None else within.last_location[self.last]


@dataclass(frozen=True, eq=False)
class Sources:
    """Windows to translate: how would a visitor of `to_group` travel from the same location and step?"""

    locations: Ints  # (n, 1 + horizon), the shared start first
    step: Ints  # (n,) of the start
    group: Ints  # (n,) who travelled the window
    to_group: int

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, which: slice | Ints | Bools) -> "Sources":
        return Sources(self.locations[which], self.step[which], self.group[which], self.to_group)

    @property
    def start(self) -> Ints:
        """(n,) the location that the window and its translation share."""
        return self.locations[:, 0]

    @property
    def horizon(self) -> int:
        return int(self.locations.shape[1]) - 1

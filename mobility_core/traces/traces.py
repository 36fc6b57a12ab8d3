"""Trips in memory, and the questions that models are asked about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mobility_core.arrays import Bools, Ints, run_starts, spans

NOWHERE = -1  # in place of a location or a group that is not known
WITHIN = ("last_location", "location_before", "arrival_percent", "last_percent", "events")  # as in `steps.Steps`


@dataclass(frozen=True, eq=False)
class Traces:
    """The seen steps of many trips, end to end. A user's trips are adjacent and in order of time."""

    user: Ints  # (trips,)
    group: Ints  # (trips,) an index into Domain.groups, or NOWHERE
    offsets: Ints  # (trips + 1,) trip t holds the rows offsets[t]:offsets[t + 1]
    step: Ints  # (rows,) rising within a trip, with gaps where the user was not seen
    location: Ints  # (rows,)
    split: Ints  # (rows,) TRAIN, VALIDATION or TEST
    within: Ints | None = None  # (rows, WITHIN) how each step ended

    @classmethod
    def from_rows(
        cls, user: Ints, trip: Ints, group: Ints, step: Ints, location: Ints, split: Ints, within: Ints | None = None
    ) -> Self:
        """From columns that are sorted by user, trip and step."""
        first = run_starts(user, trip)
        return cls(
            user[first].astype(np.int64),
            group[first].astype(np.int32),
            np.append(first, len(user)),
            step.astype(np.int32),
            location.astype(np.int32),
            split.astype(np.int8),
            within,
        )

    @classmethod
    def join(cls, parts: Sequence["Traces"]) -> Self:
        """Shards as one, in order of user, so that the result does not depend on how they were sharded."""
        user = np.concatenate([part.user for part in parts])
        order = np.argsort(user, kind="stable")
        offsets = np.append(0, np.cumsum(np.concatenate([part.lengths for part in parts])[order]))
        step, location, split = (np.empty(offsets[-1], dtype) for dtype in (np.int32, np.int32, np.int8))
        within = None if parts[0].within is None else np.empty((offsets[-1], len(WITHIN)), parts[0].within.dtype)
        starts = np.empty_like(order)
        starts[order] = offsets[:-1]
        for part, start in zip(
            parts, np.split(starts, np.cumsum([len(part.user) for part in parts])[:-1]), strict=True
        ):
            rows = np.arange(len(part)) + np.repeat(start - part.offsets[:-1], part.lengths)
            step[rows], location[rows], split[rows] = part.step, part.location, part.split
            if within is not None:
                within[rows] = part.within
        group = np.concatenate([part.group for part in parts])[order]
        return cls(user[order], group, offsets, step, location, split, within)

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
        opens = np.append(True, self.user[1:] != self.user[:-1])
        return np.maximum.accumulate(np.where(opens, np.arange(len(self.user)), 0))

    def where(self, keep: Bools) -> "Traces":
        """Only these rows. Trips left empty go."""
        ends = np.append(0, np.cumsum(keep))[self.offsets]
        alive = np.diff(ends) > 0
        return self._part(alive, np.append(0, ends[1:][alive]), keep)

    def of_trips(self, trips: Ints) -> "Traces":
        """Only these trips, with no temporary array as long as all the rows."""
        rows = spans(self.offsets[trips], self.offsets[trips + 1])[1]
        return self._part(trips, np.append(0, self.lengths[trips].cumsum()), rows)

    def _part(self, trips: Ints | Bools, offsets: Ints, rows: Ints | Bools) -> "Traces":
        columns = self.step[rows], self.location[rows], self.split[rows]
        within = None if self.within is None else self.within[rows]
        return Traces(self.user[trips], self.group[trips], offsets, *columns, within)

    @cached_property
    def run(self) -> Ints:
        """(rows,) how many gap-free steps of its trip end at each row, itself included."""
        rows = np.arange(len(self), dtype=np.int32)
        opens = np.ones(len(self), bool)
        opens[1:] = np.diff(self.step) != 1
        opens[self.offsets[:-1]] = True
        rows -= np.maximum.accumulate(np.where(opens, rows, 0)) - 1
        return rows

    def windows(self, last: Ints, width: int) -> Ints:
        """(n, width) the gap-free locations that end at the rows `last`, with NOWHERE before a gap."""
        back = np.arange(width - 1, -1, -1)
        return np.where(back < self.run[last, None], self.location[np.maximum(last[:, None] - back, 0)], NOWHERE)

    def examples(self, window: int, split: int) -> Ints:
        """The last row of every gap-free window whose answer, the next row, is in `split`."""
        return np.flatnonzero((self.run[1:] > window) & (self.split[1:] == split))


def pack_within(columns: Sequence[Ints], locations: int) -> Ints:
    """`Traces.within` from its columns, in as few bytes as hold a location. More than 100 events count as 100."""
    kind = np.int16 if locations < 2**15 else np.int32
    return np.stack([*columns[:-1], np.minimum(columns[-1], 100)], axis=1, dtype=kind)


@dataclass(frozen=True, eq=False)
class Queries:
    """Where will each user be, `ahead` steps after the row `last`? A model may read no row after `last`."""

    traces: Traces
    last: Ints  # (n,)
    ahead: Ints  # (n,) at least 1

    @classmethod
    def of(cls, traces: Traces, last: Ints, ahead: int = 1) -> Self:
        return cls(traces, last, np.full(len(last), ahead))

    def __len__(self) -> int:
        return len(self.last)

    def __getitem__(self, which: slice | Ints | Bools) -> "Queries":
        return Queries(self.traces, self.last[which], self.ahead[which])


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
    def horizon(self) -> int:
        return int(self.locations.shape[1]) - 1

"""What `journey` knows of one user: their own rows up to each question, and the landmarks and habits in them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.traces.traces import Traces

MEMORY = 512  # rows of a user's past, over all their trips
_DAY_STARTS = 4 / 24  # a day's last place is the one seen last before four in the morning


def day_of(steps: Ints, steps_a_day: int) -> Ints:
    return (steps - round(_DAY_STARTS * steps_a_day)) // steps_a_day


def endings(traces: Traces, rows: Ints, told: Bools | bool) -> tuple[Ints, Ints]:
    """Where the last event of each row was, and the location before that in the step. Untold, the row's own."""
    location = traces.location[rows]
    if traces.within is None:
        return location, location
    return np.where(told, traces.within.last_location[rows], location), np.where(
        told, traces.within.location_before[rows], location
    )


def timing(traces: Traces, rows: Ints, told: Bools | bool) -> list[Floats]:
    """When in each row's step the user reached its last location, and was last seen; and how often. Untold, zeros."""
    if traces.within is None:
        return [np.zeros(rows.shape)] * 4
    within = traces.within[rows]
    arrival, seen, events = within.arrival_percent, within.last_percent, within.events
    scaled = arrival / 30 - 1.7, seen / 30 - 1.7, np.log1p(seen - arrival) / 2, np.log1p(events)
    return [told * values for values in scaled]


@dataclass(eq=False)
class Past:
    """The rows from `first` to `last` for each of n questions. Laid end to end, they are the *entries*."""

    traces: Traces
    first: Ints
    last: Ints
    told: Bools  # whether the question may see within steps
    steps_a_day: int

    def __post_init__(self) -> None:
        traces = self.traces
        self.owner, self.row = expand_ranges(self.first, self.last + 1)  # (entries,) the question, and the row
        self.location, self.step = traces.location[self.row], traces.step[self.row]
        self.ending, self.way = endings(traces, self.row, self.told[self.owner])
        self.ends = np.cumsum(self.last + 1 - self.first) - 1  # (n,) the entry of each question's last row
        self.start = np.maximum(traces.offsets[traces.trip(self.last)], self.first)  # (n,) the trip's first row
        self.here, self.left = self.location[self.ends], self.ending[self.ends]
        day = day_of(self.step, self.steps_a_day)
        self.dawns = np.append(False, (day[1:] != day[:-1]) & (self.owner[1:] == self.owner[:-1]))

    @cached_property
    def came(self) -> Ints:
        """(n,) the row before the present stay."""
        row: Ints = np.maximum(self._latest(self.location != self.here[self.owner]), self.start - 1)
        return row

    @cached_property
    def morning(self) -> Ints:
        """(n,) the trip's first row after the latest night."""
        return np.maximum(self._latest(self.dawns), self.start)

    @cached_property
    def before(self) -> Ints:
        """(n,) where the trip was before it came to the location of its last event; or that one."""
        left = self.left[self.owner]
        away = np.where(self.ending != left, self.ending, np.where(self.way != left, self.way, self.location))
        row = self._latest(away != left)
        entry = self.ends - self.last + np.maximum(row, self.start)
        before: Ints = np.where(row >= self.start, away[entry], self.left)
        return before

    @property
    def landmarks(self) -> list[Ints]:
        """(n,) locations: before the present stay, on either side of the latest night, and where the trip began."""
        rows = self.came, self.morning - 1, self.morning, self.start
        return [self.traces.location[np.maximum(row, self.start)] for row in rows]

    @property
    def passed(self) -> tuple[Ints, Ints]:
        """The locations seen within a step that are not the step's own, as (the question, the location)."""
        seen = np.stack([self.way, self.ending])
        which = np.nonzero(seen != self.location)
        return self.owner[which[1]], seen[which]

    @property
    def lengths(self) -> list[Ints]:
        """(n,) how long the past, the trip, the stay, the day and the gap-free run have lasted, in rows and steps."""
        step, last, start, came, morning = self.traces.step, self.last, self.start, self.came, self.morning
        in_rows = [last - rows for rows in (self.first, start, came + 1, morning)]
        in_steps = [step[last] - step[rows] for rows in (start, came + 1, np.maximum(came, start), morning)]
        return [*in_rows, *in_steps, np.minimum(self.traces.run_length[last] - 1, last - self.first)]

    @property
    def restlessness(self) -> Floats:
        """(n,) about the share of rows that are moves."""
        moves = np.bincount(self.owner[1:], (np.diff(self.location) != 0) & (np.diff(self.owner) == 0), len(self.last))
        return (moves + 1) / (self.last - self.first + 2)

    def habits(self, cell: Ints, cells: int, answer_step: Ints, clock: bool) -> list[Floats]:
        """(cells,) the visits, weighted in several ways. `cell` numbers each entry's question and location."""
        by_rows, by_age = _kernels(self.steps_a_day)
        week, back = 7 * self.steps_a_day, self.ends[self.owner] - np.arange(len(cell))
        age = answer_step[self.owner] - self.step
        if age.max() >= len(by_age):
            age = np.where(age < len(by_age), age, len(by_age) - week + age % week)

        def weighted(index: Ints, kernel: Floats, entries: Ints | slice = slice(None)) -> list[Floats]:
            pairs = cell[entries], index[entries]
            ones = np.ones(len(pairs[0]), np.float32)
            return list((sparse.coo_array((ones, pairs), shape=(cells, len(kernel))) @ kernel).T)

        was_here, dawn = np.flatnonzero((self.location == self.here[self.owner]) & (back > 0)), self.dawns.nonzero()[0]
        ever, just_now, lately = weighted(back, by_rows)
        today, this_hour, this_daypart, yesterday = weighted(age, by_age if clock else 0 * by_age)
        after_here, lately_after_here = weighted(back, by_rows[:, ::2], was_here + 1)
        nights, last_nights = weighted(back, by_rows[:, ::2], np.append(dawn - 1, dawn))
        leading = [ever, lately, this_hour, last_nights, after_here]
        return [*leading, just_now, today, this_daypart, yesterday, lately_after_here, nights]

    def _latest(self, flags: Bools) -> Ints:
        """(n,) each question's last flagged row, or -1."""
        return np.maximum.reduceat(np.where(flags, self.row, -1), np.append(0, self.ends[:-1] + 1))


@cache
def _kernels(steps_a_day: int) -> tuple[Floats, Floats]:
    """The weights of a visit by the rows since it, and by the steps from it to the answer, up to four weeks."""
    back, days = np.arange(MEMORY), np.arange(28 * steps_a_day) / steps_a_day
    off = 24 * np.abs(days - days.round())  # hours between the two times of day
    hour, daypart = np.exp(-(off**2) / 1.5), np.exp(-(off**2) / 18)
    by_rows = [np.ones(MEMORY), np.exp(-back / 3), np.exp(-back / 24)]
    by_age = [np.exp(-3 * days), hour * (days > 0.5), daypart * np.exp(-days / 7), hour * (days.round() == 1)]
    return np.stack(by_rows, axis=1, dtype=np.float32), np.stack(by_age, axis=1, dtype=np.float32)

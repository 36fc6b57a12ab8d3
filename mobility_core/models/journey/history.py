"""What `journey` knows of one user: their own rows up to a question, and the places that stand out in them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Array, Bools, Floats, Ints, expand_ranges
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.questions import Questions
from mobility_core.traces.traces import Traces
from mobility_core.units import DAYS_PER_WEEK, HOURS_PER_DAY

MEMORY_ROWS = 512  # the most rows of a user's history, over all their trips
_DAY_START_HOUR = 4  # a late evening belongs to the day before, so days begin at this hour
_NO_ROW = -1


def day_number(steps: Ints, steps_a_day: int) -> Ints:
    """The day that each step is in, where days begin at _DAY_START_HOUR."""
    day_start = round(_DAY_START_HOUR / HOURS_PER_DAY * steps_a_day)
    return (steps - day_start) // steps_a_day


def long_span(steps_a_day: int) -> int:
    """The steps of a week. Records that cover less are *short*, and may lack part of a user's history."""
    return DAYS_PER_WEEK * steps_a_day


class QuestionLocations(NamedTuple):
    """Any number of locations for each question, a row each."""

    question: Ints
    location: Ints


class History:
    """The users' rows that n questions may see. A translation sees only its last row, and not how that step ended.

    Histories differ in length, so they are laid end to end. One row of one question's history is an *entry*.
    Unless it says otherwise, each property has a value for each question.
    """

    def __init__(self, questions: Questions, steps_a_day: int, *, use_memory: bool, use_endings: bool) -> None:
        self.traces = questions.traces
        self.steps_a_day = steps_a_day
        sees_memory = ~questions.is_translation & use_memory
        sees_endings = ~questions.is_translation & use_endings

        self.last_row = questions.last
        earliest_row = np.maximum(self.traces.first_row_of_user(self.last_row), self.last_row + 1 - MEMORY_ROWS)
        self.first_row = np.where(sees_memory, earliest_row, self.last_row)
        self.long_span = long_span(steps_a_day)
        self.has_short_records = questions.span < self.long_span
        short = np.flatnonzero(self.has_short_records)
        self.first_row[short] = _first_row_since(
            self.traces, questions.observed.since[short], earliest=self.first_row[short], latest=self.last_row[short]
        )

        cut_short = np.flatnonzero(questions.is_unfinished & questions.reads_early_views)
        self.last_ending = StepEndings(self.traces, self.last_row, sees_endings, cut_short)

        self.lengths = self.last_row + 1 - self.first_row
        self.first_entry = np.cumsum(self.lengths) - self.lengths
        self.entry_question, self.entry_row = expand_ranges(self.first_row, self.last_row + 1)
        self.entry_step = self.traces.step[self.entry_row]
        last_entry = self.first_entry + self.lengths - 1
        self.entry_endings = StepEndings(
            self.traces, self.entry_row, self.for_each_entry(sees_endings), cut_short=last_entry[cut_short]
        )
        self.entry_location = self.entry_endings.location

    def for_each_entry(self, values: Array) -> Array:
        """(n,) to (entries,): each question's value, repeated for its entries."""
        return np.repeat(values, self.lengths)

    # Rows that stand out. All are in the present trip.

    @cached_property
    def trip_start_row(self) -> Ints:
        """The trip's first row, as far back as the history goes."""
        trip = self.traces.trip(self.last_row)
        return np.maximum(self.traces.offsets[trip], self.first_row)

    @cached_property
    def stay_start_row(self) -> Ints:
        """The first row of the stay at the present location."""
        last_row_elsewhere = self._latest_row(~self.entry_is_here)
        return np.maximum(last_row_elsewhere + 1, self.trip_start_row)

    @cached_property
    def previous_stay_row(self) -> Ints:
        """The row before the present stay, or the trip's first if there is none."""
        return np.maximum(self.stay_start_row - 1, self.trip_start_row)

    @cached_property
    def day_start_row(self) -> Ints:
        """The first row after the latest night, or the trip's first if there was no night."""
        return np.maximum(self._latest_row(self.entry_starts_day), self.trip_start_row)

    # Locations that stand out

    @property
    def here(self) -> Ints:
        """The present location, which is that of the last row."""
        return self.last_ending.location

    @property
    def last_seen_at(self) -> Ints:
        """Where the very last event was."""
        return self.last_ending.last_location

    @cached_property
    def came_from(self) -> Ints:
        """Where the trip was before `last_seen_at`, moves within steps included. `last_seen_at` if nowhere else."""
        last_seen_at = self.for_each_entry(self.last_seen_at)
        latest_elsewhere = last_seen_at.copy()  # (entries,) in each entry's own step
        for location in self.entry_endings.path:
            np.copyto(latest_elsewhere, location, where=location != last_seen_at)
        row = np.maximum(self._latest_row(latest_elsewhere != last_seen_at), self.trip_start_row)
        came_from: Ints = latest_elsewhere[self._entry(row)]
        return came_from

    @cached_property
    def previous_stay(self) -> Ints:
        return self._location_at(self.previous_stay_row)

    @cached_property
    def last_evening(self) -> Ints:
        """The last location before the latest night, or the trip's first if there was no night."""
        return self._location_at(np.maximum(self.day_start_row - 1, self.trip_start_row))

    @cached_property
    def this_morning(self) -> Ints:
        return self._location_at(self.day_start_row)

    @cached_property
    def trip_start(self) -> Ints:
        return self._location_at(self.trip_start_row)

    @property
    def passed_through(self) -> QuestionLocations:
        """The locations that were seen within a step of the history, and are not that step's own."""
        questions = []
        locations = []
        for seen in (self.entry_endings.location_before, self.entry_endings.last_location):
            entries = np.flatnonzero(seen != self.entry_location)
            questions.append(self.entry_question[entries])
            locations.append(seen[entries])
        return QuestionLocations(question=np.concatenate(questions), location=np.concatenate(locations))

    # Durations and rates

    def rows_since(self, row: Ints) -> Ints:
        return self.last_row - row

    def steps_since(self, row: Ints) -> Ints:
        return self.traces.step[self.last_row] - self.traces.step[row]

    @property
    def steps_since_gap(self) -> Ints:
        """How many steps before the last one were seen without a gap."""
        return np.minimum(self.traces.run_length[self.last_row] - 1, self.rows_since(self.first_row))

    @property
    def move_rate(self) -> Floats:
        """The share of rows that are at another location than the row before, as if with one more move and stay."""
        is_move = self._differs_from_previous_entry(self.entry_location)
        moves = np.add.reduceat(is_move, self.first_entry, dtype=int)
        rate: Floats = (moves + 1) / (self.rows_since(self.first_row) + 2)
        return rate

    # Flags of the entries

    @cached_property
    def entry_is_here(self) -> Bools:
        """(entries,) whether the entry is at its question's present location."""
        return np.asarray(self.entry_location == self.for_each_entry(self.here))

    @cached_property
    def entry_starts_day(self) -> Bools:
        """(entries,) whether a night lies between the entry and the one before it."""
        return self._differs_from_previous_entry(day_number(self.entry_step, self.steps_a_day))

    def _differs_from_previous_entry(self, values: Ints) -> Bools:
        """(entries,) False for the first entry of each history."""
        differs = np.empty(len(values), bool)
        differs[1:] = values[1:] != values[:-1]
        differs[self.first_entry] = False
        return differs

    def _entry(self, row: Ints) -> Ints:
        """The entry of one row of each history."""
        entry: Ints = self.first_entry + row - self.first_row
        return entry

    def _location_at(self, row: Ints) -> Ints:
        return self.entry_location[self._entry(row)]

    def _latest_row(self, entry_flags: Bools) -> Ints:
        """The last flagged row of each history, or _NO_ROW."""
        return np.maximum.reduceat(np.where(entry_flags, self.entry_row, _NO_ROW), self.first_entry)


def _first_row_since(traces: Traces, since: Floats, earliest: Ints, latest: Ints) -> Ints:
    """By bisection, the first of the rows `earliest` to `latest` that has an event after `since`, or else `latest`."""
    while (earliest < latest).any():
        middle = (earliest + latest) // 2
        is_recent = StepEndings(traces, middle).last_event_time > since
        latest = np.where(is_recent, middle, latest)
        earliest = np.where(is_recent, earliest, np.minimum(middle + 1, latest))
    return latest

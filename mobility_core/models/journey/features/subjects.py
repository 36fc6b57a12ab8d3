"""What features are computed from: a batch of steps, or a batch of questions with their candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.models.journey.candidates import Candidates
from mobility_core.models.journey.crowd import Crowd, CrowdTables
from mobility_core.models.journey.distances import Geography, squared_distance
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.features.scaling import log_distance
from mobility_core.models.journey.history import History, day_number
from mobility_core.models.journey.questions import Questions
from mobility_core.models.journey.week import WeekTime
from mobility_core.places.geometry import radius_of_gyration_km
from mobility_core.traces.clock import Clock
from mobility_core.traces.traces import Traces


@dataclass(frozen=True, eq=False)
class StepBatch:
    """n rows for the LSTM to read. Every property is (n,)."""

    traces: Traces
    rows: Ints
    ending: StepEndings  # of those rows
    geography: Geography
    clock: Clock

    @cached_property
    def starts_trip(self) -> Bools:
        return np.asarray(self.rows == self.traces.offsets[self.traces.trip(self.rows)])

    @cached_property
    def previous_rows(self) -> Ints:
        """The row before each, or the row itself at the start of a trip."""
        return np.where(self.starts_trip, self.rows, self.rows - 1)

    @property
    def location(self) -> Ints:
        return self.ending.location

    @property
    def previous_location(self) -> Ints:
        return self.traces.location[self.previous_rows]

    @property
    def steps_since_previous(self) -> Ints:
        return self.traces.step[self.rows] - self.traces.step[self.previous_rows]

    @property
    def time(self) -> WeekTime:
        return WeekTime(self.clock.minute_of_week(self.traces.step[self.rows]))

    def distance_to(self, other: Ints) -> Floats:
        """The scaled distance from each row's location to another."""
        return _scaled_distance(self.geography, self.location, other)


@dataclass(frozen=True, eq=False)
class QuestionBatch:
    """n questions with k candidates each, and all that is known about them."""

    questions: Questions
    history: History
    candidates: Candidates
    crowd: Crowd
    geography: Geography
    next_time: WeekTime  # of the step after the last row
    answer_time: WeekTime

    @property
    def tables(self) -> CrowdTables:
        return self.crowd.tables

    # Of each question: (n,)

    @property
    def ending(self) -> StepEndings:
        """The ending of the last row."""
        return self.history.last_ending

    @cached_property
    def here_in_tables(self) -> Ints:
        """The present location's row in the crowd's tables."""
        return self.crowd.row(self.questions.table, self.history.here)

    @property
    def group_column(self) -> Ints:
        """The group's column in the crowd's tables."""
        return self.crowd.group_columns[self.questions.group]

    @cached_property
    def source_or_came_from(self) -> Ints:
        """In a translation, where the source window is at the answer's step. Otherwise where the user came from."""
        return np.where(self.questions.is_translation, self.questions.source_location, self.history.came_from)

    @cached_property
    def source_radius(self) -> Floats:
        """The source window's radius of gyration in units of the spacing, or zero if there is none."""
        is_translation = self.questions.is_translation
        radius_km = np.zeros(len(self.questions))
        windows = self.questions.source_window[is_translation]
        radius_km[is_translation] = radius_of_gyration_km(self.geography.points_km, windows)
        return radius_km / self.geography.spacing_km

    @property
    def night_before_answer(self) -> Bools:
        """Whether a night lies between the last row and the answer."""
        today = day_number(self.questions.last_step, self.history.steps_a_day)
        answer_day = day_number(self.questions.answer_step, self.history.steps_a_day)
        return np.asarray(answer_day != today)

    def distance_here_to(self, location: Ints) -> Floats:
        """The scaled distance from the present location to another."""
        return _scaled_distance(self.geography, self.history.here, location)

    # Of each candidate: (n, k)

    @cached_property
    def candidate_rows(self) -> Ints:
        """The candidates' rows in the crowd's tables."""
        return self.crowd.row(self.questions.table[:, None], self.candidates.location)

    def candidate_is(self, location: Ints) -> Bools:
        """Whether each candidate is its question's `location`."""
        return np.asarray(self.candidates.location == location[:, None])

    def candidate_distance_to(self, location: Ints) -> Floats:
        """The scaled distance from each candidate to its question's `location`."""
        other = self.geography.coordinates(location[:, None])
        return log_distance(squared_distance(self._candidate_coordinates, other))

    def at_candidates(self, column: Floats) -> Floats:
        """A (rows,) array of the crowd's tables at each candidate, as float32, in which arithmetic is faster."""
        return column[self.candidate_rows].astype(np.float32)

    def candidate_lift(self, lifts: Floats, column: Ints) -> Floats:
        """`lifts[candidate_rows, column[:, None]]`, by a flat index, which is faster."""
        _, columns = lifts.shape
        values: Floats = np.take(lifts, self.candidate_rows * columns + column[:, None])
        return values

    @cached_property
    def _candidate_coordinates(self) -> Floats:
        return self.geography.coordinates(self.candidates.location)


def _scaled_distance(geography: Geography, one: Ints, other: Ints) -> Floats:
    return log_distance(squared_distance(geography.coordinates(one), geography.coordinates(other)))

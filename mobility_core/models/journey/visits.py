"""A user's visits to each location, weighted by how recent they are and by their time of day."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints
from mobility_core.models.journey.history import MEMORY_ROWS, History
from mobility_core.units import DAYS_PER_WEEK, HOURS_PER_DAY

# A visit's weight falls by a factor of e over so many rows or days.
_VERY_RECENT_ROWS = 3
_RECENT_ROWS = 24
_TODAY_DAYS = 1 / 3
_DAYPART_DAYS = 7

# A visit's weight is a bell curve around the answer's time of day, with this variance in hours squared.
_SAME_HOUR_VARIANCE = 0.75
_SAME_DAYPART_VARIANCE = 9

_WEEKS = 4  # an older visit weighs as one at the same time of the week in the last of these weeks


class VisitCounts(NamedTuple):
    """Weighted numbers of a user's rows at a location. All the arrays have one shape."""

    visits: Floats  # all of them, unweighted
    recent: Floats  # in about the last _RECENT_ROWS rows
    very_recent: Floats  # in about the last _VERY_RECENT_ROWS rows
    today: Floats  # in the hours before the answer
    same_hour: Floats  # at the answer's time of day, on earlier days
    same_hour_yesterday: Floats  # at that time on the day before
    same_daypart: Floats  # within some hours of that time, in about the last week
    after_here: Floats  # that came right after a row at the present location
    recent_after_here: Floats
    overnight: Floats  # that were the last before a night or the first after it
    recent_overnight: Floats
    passed_through: Floats  # times that the location was seen within a step that had another


class _RecencyWeights(NamedTuple):
    """(MEMORY_ROWS,) a visit's weight, by the rows from it to the last row."""

    flat: Floats
    recent: Floats
    very_recent: Floats


class _ClockWeights(NamedTuple):
    """(steps in _WEEKS,) a visit's weight, by the steps from it to the answer."""

    today: Floats
    same_hour: Floats
    same_hour_yesterday: Floats
    same_daypart: Floats


def count_visits(
    history: History, answer_step: Ints, *, slot_of_entry: Ints, slot_of_passage: Ints, slots: int, use_clock: bool
) -> VisitCounts:
    """(slots,) counts, where a *slot* stands for one location of one question.

    `slot_of_entry` has a slot for each entry of the history, and `slot_of_passage` for each of its `passed_through`.
    """
    slot_of_entry = slot_of_entry.astype(np.int32)  # SciPy would otherwise make such a copy for each histogram
    rows_back = (history.for_each_entry(history.last_row) - history.entry_row).astype(np.int32)
    by_rows_back = _histogram(slot_of_entry, rows_back, (slots, MEMORY_ROWS))

    after_here = np.flatnonzero(history.entry_is_here & (rows_back > 0)) + 1
    after_here_by_rows_back = _histogram(slot_of_entry[after_here], rows_back[after_here], (slots, MEMORY_ROWS))

    mornings = np.flatnonzero(history.entry_starts_day)
    overnight = np.append(mornings - 1, mornings)
    overnight_by_rows_back = _histogram(slot_of_entry[overnight], rows_back[overnight], (slots, MEMORY_ROWS))

    steps_a_week = DAYS_PER_WEEK * history.steps_a_day
    age = _fold_old_weeks(history.for_each_entry(answer_step.astype(np.int32)) - history.entry_step, steps_a_week)
    by_age = _histogram(slot_of_entry, age, (slots, _WEEKS * steps_a_week))

    recency = _recency_weights()
    clock = _clock_weights(history.steps_a_day)
    if not use_clock:
        clock = _ClockWeights._make(np.zeros_like(weights) for weights in clock)
    return VisitCounts(
        visits=by_rows_back @ recency.flat,
        recent=by_rows_back @ recency.recent,
        very_recent=by_rows_back @ recency.very_recent,
        today=by_age @ clock.today,
        same_hour=by_age @ clock.same_hour,
        same_hour_yesterday=by_age @ clock.same_hour_yesterday,
        same_daypart=by_age @ clock.same_daypart,
        after_here=after_here_by_rows_back @ recency.flat,
        recent_after_here=after_here_by_rows_back @ recency.recent,
        overnight=overnight_by_rows_back @ recency.flat,
        recent_overnight=overnight_by_rows_back @ recency.recent,
        passed_through=np.bincount(slot_of_passage, minlength=slots).astype(np.float32),
    )


def _histogram(slot: Ints, column: Ints, shape: tuple[int, int]) -> Any:
    """A sparse matrix of each slot's visits in each column. Its product with the columns' weights sums by slot."""
    # A `coo_array` with one row would give a scalar as that product.
    return sparse.coo_matrix((np.ones(len(slot), np.float32), (slot, column)), shape=shape)


def _fold_old_weeks(age: Ints, steps_a_week: int) -> Ints:
    """Ages in steps, with those beyond _WEEKS moved by whole weeks into the last one."""
    too_old = np.flatnonzero(age >= _WEEKS * steps_a_week)
    folded = age.copy()
    folded[too_old] = (_WEEKS - 1) * steps_a_week + age[too_old] % steps_a_week
    return folded


@cache
def _recency_weights() -> _RecencyWeights:
    rows_back = np.arange(MEMORY_ROWS)
    return _RecencyWeights(
        flat=np.ones(MEMORY_ROWS, np.float32),
        recent=np.exp(-rows_back / _RECENT_ROWS).astype(np.float32),
        very_recent=np.exp(-rows_back / _VERY_RECENT_ROWS).astype(np.float32),
    )


@cache
def _clock_weights(steps_a_day: int) -> _ClockWeights:
    days = np.arange(_WEEKS * DAYS_PER_WEEK * steps_a_day) / steps_a_day
    whole_days = days.round()
    hours_apart = HOURS_PER_DAY * np.abs(days - whole_days)  # the visit's and the answer's times of day
    same_hour = np.exp(-(hours_apart**2) / (2 * _SAME_HOUR_VARIANCE))
    same_daypart = np.exp(-(hours_apart**2) / (2 * _SAME_DAYPART_VARIANCE))
    return _ClockWeights(
        today=np.exp(-days / _TODAY_DAYS).astype(np.float32),
        same_hour=np.where(whole_days >= 1, same_hour, 0).astype(np.float32),
        same_hour_yesterday=np.where(whole_days == 1, same_hour, 0).astype(np.float32),
        same_daypart=(same_daypart * np.exp(-days / _DAYPART_DAYS)).astype(np.float32),
    )

"""The moments at which training questions are asked: within a step, in a silence, and on records that began lately.

Serving asks at any moment, and the user's last row is whichever came last before it. Training goes the other way, from
a row to one of the moments at which it is the last. How much a moment counts never depends on what happened after it,
so the network learns the probabilities that hold in serving.
"""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.models.journey.history import long_span
from mobility_core.models.journey.questions import MAX_AHEAD
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import WHOLE_STEP_PERCENT

AHEAD_EXPONENT = -1.75  # an answer counts in proportion to its steps after the moment to this power
_SILENCE_EXPONENT = -1.25  # a next place counts in proportion to the moment's steps from the row, plus one, to this
_SHORTEST_LEAD = 0.25  # steps from the start of short records to the user's last event
_LEAD_SKEW = 2.0  # towards the shortest records, which differ most from long ones


class Moments(NamedTuple):
    until: Floats  # (n,) in steps
    weight: Floats  # (n,) which undoes the draw. Zero where the row is the last at no moment that has an answer


class Drawn(NamedTuple):
    column: Ints  # (n,)
    total: Floats  # (n,) the importance of all the columns


def draw_columns(importance: Floats, random: np.random.Generator) -> Drawn:
    """One column of each row, in proportion to its importance."""
    cumulative = np.cumsum(importance, axis=1)
    total = cumulative[:, -1]
    threshold = random.random(len(importance)) * total
    return Drawn(column=np.count_nonzero(cumulative < threshold[:, None], axis=1), total=total)


def draw_moments(
    traces: Traces, last: Ints, asks_next_place: Bools, steps_a_day: int, random: np.random.Generator
) -> Moments:
    """For each row, a moment at which it is the user's last: in its own step, or in one of the day after it.

    A step in which the user was seen has one moment, its cut. That belongs to the step's own row if an event came
    before it, and otherwise to the row before.
    """
    trip_end = traces.offsets[traces.trip(last) + 1] - 1
    following = np.minimum(last + 1, trip_end)
    gap = (traces.step[following] - traces.step[last])[:, None]  # zero for a trip's last row
    steps_on = np.arange(1 + min(steps_a_day, MAX_AHEAD))  # from the row's step to the moment's

    in_own_step = (steps_on == 0) & _is_seen_by_cut(traces, last)[:, None]
    in_silent_step = (steps_on > 0) & (steps_on < gap)
    in_following_step = (steps_on > 0) & (steps_on == gap) & ~_is_seen_by_cut(traces, following)[:, None]
    is_possible = in_own_step | in_silent_step | in_following_step

    # A step is asked for in the hope of an answer, so moments shortly before the following row are drawn most.
    by_silence = (1.0 + steps_on) ** _SILENCE_EXPONENT
    by_answer = np.maximum(gap - steps_on, 1).astype(np.float32) ** AHEAD_EXPONENT
    importance = np.where(asks_next_place[:, None], by_silence, by_answer)
    drawn = draw_columns(importance * is_possible, random)
    weight = np.where(asks_next_place, drawn.total, drawn.total / importance[np.arange(len(last)), drawn.column])

    percent = np.select(
        [drawn.column == 0, drawn.column == gap.ravel()],
        [_cut_percent(traces, last), _cut_percent(traces, following)],
        default=random.integers(1, WHOLE_STEP_PERCENT + 1, len(last)),
    )
    return Moments(until=traces.step[last] + drawn.column + percent / WHOLE_STEP_PERCENT, weight=weight)


def draw_starts(last_event: Floats, until: Floats, steps_a_day: int, random: np.random.Generator) -> Floats:
    """When short records begin: some time before the last event, from minutes to a week, and at least a step ago."""
    position = random.random(len(until)) ** _LEAD_SKEW  # on a log scale from the shortest lead to the longest
    lead = _SHORTEST_LEAD * (long_span(steps_a_day) / _SHORTEST_LEAD) ** position
    since: Floats = np.minimum(last_event - lead, until - 1)
    return since


def _is_seen_by_cut(traces: Traces, rows: Ints) -> Bools:
    if traces.early is None:
        return np.ones(len(rows), bool)
    return traces.early.within.events[rows] > 0


def _cut_percent(traces: Traces, rows: Ints) -> Ints:
    """Traces with no early views are cut at the ends of their steps."""
    if traces.early is None:
        return np.full(len(rows), WHOLE_STEP_PERCENT)
    return traces.early.cut_percent[rows]

"""Cutting each step short at a point of its own, which gives its early view."""

import numpy as np

from mobility_core.arrays import Ints, hash_integers
from mobility_core.traces.clock import Clock
from mobility_core.traces.early import CUT_COLUMN, VIEW_COLUMNS
from mobility_core.traces.events import LocatedEvents
from mobility_core.traces.steps import Steps, choose_steps
from mobility_core.traces.within import WHOLE_STEP_PERCENT


def early_columns(events: LocatedEvents, steps: Steps, user_of_trip: Ints, clock: Clock) -> dict[str, Ints]:
    """The EARLY_COLUMNS of the `steps` that `choose_steps` made of the events."""
    cut_percent = _draw_cuts(user_of_trip[steps.trip], steps.step)
    is_early = clock.percent(events.time) < np.repeat(cut_percent, steps.events)
    early_steps = choose_steps(events.where(is_early), clock)._asdict()

    first_events = np.cumsum(steps.events) - steps.events
    has_early_events = is_early[first_events]
    columns = {CUT_COLUMN: cut_percent}
    for name, early_name in VIEW_COLUMNS.items():
        columns[early_name] = np.zeros(len(cut_percent), early_steps[name].dtype)
        columns[early_name][has_early_events] = early_steps[name]
    return columns


def _draw_cuts(user: Ints, step: Ints) -> Ints:
    """A percentage for each step, which looks random and follows from the user and the step alone."""
    draw = hash_integers(user.astype(np.uint64) ^ hash_integers(step))
    return (1 + draw % np.uint64(WHOLE_STEP_PERCENT)).astype(np.int8)

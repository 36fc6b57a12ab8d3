"""The questions that `journey` answers, in training and in use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.traces.traces import NOWHERE, Observed, Traces

MAX_AHEAD = 48  # the steps ahead that the model tells apart. Beyond that, only the time of the answer changes


@dataclass(frozen=True, eq=False)
class Questions:
    """Where is each of n users, `ahead` steps after their row `last`?

    A *translation* is a question that comes with a source window: another group's way from the same location and
    step. The source window then takes the place of the user's history.

    A question for the *next place* asks where the user goes on leaving their present place, whenever that is. Its
    `ahead` leads to the first step after the end of the records.
    """

    traces: Traces
    last: Ints  # (n,)
    ahead: Ints  # (n,) at least 1
    group: Ints  # (n,) an index into Domain.groups, or NOWHERE
    table: Ints  # (n,) which of the crowd's tables the question sees
    source_window: Ints  # (n, 1 + horizon) locations, the start first. All NOWHERE unless it is a translation
    observed: Observed  # the time that the records cover
    place_to_leave: Ints  # (n,) the present place if the next place is asked for, and otherwise NOWHERE
    reads_early_views: bool = False  # in training, where the traces hold the whole of a step that is unfinished

    def __len__(self) -> int:
        return len(self.last)

    @cached_property
    def last_step(self) -> Ints:
        return self.traces.step[self.last]

    @cached_property
    def answer_step(self) -> Ints:
        return self.last_step + self.ahead

    @cached_property
    def capped_ahead(self) -> Ints:
        return np.minimum(self.ahead, MAX_AHEAD)

    @cached_property
    def is_translation(self) -> Bools:
        return np.asarray((self.source_window != NOWHERE).any(axis=1))

    @cached_property
    def asks_next_place(self) -> Bools:
        return np.asarray(self.place_to_leave != NOWHERE)

    @property
    def until(self) -> Floats:
        """(n,) the moment of the question, at which the records end."""
        return self.observed.until

    @property
    def span(self) -> Floats:
        """(n,) the steps that the records cover."""
        return self.observed.until - self.observed.since

    @cached_property
    def silence(self) -> Floats:
        """(n,) the steps from the end of the last row's step to the moment. Negative if that step is unfinished."""
        return self.until - (self.last_step + 1)

    @cached_property
    def is_unfinished(self) -> Bools:
        return self.silence < 0

    @property
    def time_to_answer(self) -> Floats:
        """(n,) the steps from the moment to the start of the answer's step."""
        return np.clip(self.answer_step - self.until, 0, MAX_AHEAD - 1)

    @property
    def source_width(self) -> int:
        """The steps of a source window, its start included."""
        _, width = self.source_window.shape
        return int(width)

    @property
    def source_location(self) -> Ints:
        """(n,) where the source window is at the step of the answer, or NOWHERE."""
        column = np.minimum(self.ahead, self.source_width - 1)
        return self.source_window[np.arange(len(self)), column]


def whole_steps(last_step: Ints) -> Observed:
    """`Questions.observed` for the papers' question: from long ago until the end of the last row's step."""
    return Observed(since=np.full(len(last_step), -np.inf), until=last_step + 1.0)


def steps_to_first_target(last_step: Ints, until: Floats) -> Ints:
    """From the last row's step to the first one that begins at the moment `until` or after it."""
    steps: Ints = np.maximum(np.ceil(until).astype(np.int64) - last_step, 1)
    return steps


def no_source_windows(count: int, width: int = 1) -> Ints:
    """`Questions.source_window` for questions that are not translations."""
    return np.full((count, width), NOWHERE, np.int32)

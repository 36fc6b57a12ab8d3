"""The questions that `journey` answers, in training and in use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Bools, Ints
from mobility_core.traces.traces import NOWHERE, Traces

MAX_AHEAD = 48  # the steps ahead that the model tells apart. Beyond that, only the time of the answer changes


@dataclass(frozen=True, eq=False)
class Questions:
    """Where is each of n users, `ahead` steps after their row `last`?

    A *translation* is a question that comes with a source window: another group's way from the same location and
    step. The source window then takes the place of the user's history.
    """

    traces: Traces
    last: Ints  # (n,)
    ahead: Ints  # (n,) at least 1
    group: Ints  # (n,) an index into Domain.groups, or NOWHERE
    table: Ints  # (n,) which of the crowd's tables the question sees
    source_window: Ints  # (n, 1 + horizon) locations, the start first. All NOWHERE unless it is a translation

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


def no_source_windows(count: int, width: int = 1) -> Ints:
    """`Questions.source_window` for questions that are not translations."""
    return np.full((count, width), NOWHERE, np.int32)

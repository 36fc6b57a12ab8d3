"""Which steps train, validate and test."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mobility_core.arrays import Floats, Ints, hash_integers
from mobility_core.traces.settings import Split

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)

_ROUNDING = 1e-12  # so that a share that is exactly on a bound counts as having reached it
_HASH_VALUES = 2.0**64  # how many values a 64-bit hash can take


@dataclass(frozen=True)
class Splitter:
    """Assigns each step of each user to TRAIN, VALIDATION or TEST."""

    settings: Split
    cuts: tuple[int, int]  # for a split by time: the first step of validation and the first step of test

    @classmethod
    def of(cls, settings: Split, steps: Ints, counts: Ints) -> Self:
        """From the sorted distinct steps of the data, and how many users were seen in each."""
        share_before = (np.cumsum(counts) - counts) / counts.sum()
        first_at_bound = np.searchsorted(share_before, _bounds(settings) - _ROUNDING)
        steps_and_one_more = np.append(steps, steps.max() + 1)  # a split that gets no step starts after the data
        validation_start, test_start = steps_and_one_more[first_at_bound].tolist()
        return cls(settings, cuts=(validation_start, test_start))

    def __call__(self, user: Ints, step: Ints) -> Ints:
        """The split of each step. By user, it follows from the id and the seed alone, whatever else the data holds."""
        if self.settings.by == "time":
            split = np.searchsorted(self.cuts, step, side="right")
        else:
            split = np.searchsorted(_bounds(self.settings), _uniform_draw(user, self.settings.seed), side="right")
        return split.astype(np.int8)


def _bounds(settings: Split) -> Floats:
    """The shares of the data that lie before validation, and before test."""
    return np.array([1 - settings.test - settings.validation, 1 - settings.test])


def _uniform_draw(user: Ints, seed: int) -> Floats:
    """A number from 0 to 1 for each user, which looks random and is always the same for that user and seed."""
    salt = hash_integers(np.array([seed]))
    return hash_integers(user.astype(np.uint64) ^ salt) / _HASH_VALUES

"""Which steps train, validate and test."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mobility_core.arrays import Ints, hash_integers
from mobility_core.traces.settings import Split

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Splitter:
    settings: Split
    cuts: tuple[int, int]  # by time: the first step of validation and the first of test

    @classmethod
    def of(cls, settings: Split, steps: Ints, counts: Ints) -> Self:
        """From the sorted distinct steps of the data, and how many users were seen in each."""
        before = (np.cumsum(counts) - counts) / counts.sum()
        first = np.searchsorted(before, _bounds(settings) - 1e-12)
        validation, test = np.append(steps, steps[-1] + 1)[first].tolist()
        return cls(settings, (validation, test))

    def __call__(self, user: Ints, step: Ints) -> Ints:
        """The split of each step. By user, it follows from the id and the seed alone, whatever else the data holds."""
        if self.settings.by == "time":
            return np.searchsorted(self.cuts, step, side="right").astype(np.int8)
        draw = hash_integers(user.astype(np.uint64) ^ hash_integers(np.array([self.settings.seed]))) / 2.0**64
        return np.searchsorted(_bounds(self.settings), draw, side="right").astype(np.int8)


def _bounds(settings: Split) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    return np.array([1 - settings.test - settings.validation, 1 - settings.test])

"""Which steps train, validate and test."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mobility_core.arrays import Floats, Ints, hash_integers, hash_rows
from mobility_core.traces.settings import Split
from mobility_core.traces.traces import Traces

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)

_ROUNDING = 1e-12  # so that a share that is exactly on a bound counts as having reached it
_HASH_VALUES = 2.0**64  # how many values a 64-bit hash can take


@dataclass(frozen=True)
class Splitter:
    """Assigns each step of each user to TRAIN, VALIDATION or TEST."""

    settings: Split
    cuts: tuple[int, int]  # for a split by time: the first step of validation and the first step of test
    party_bounds: tuple[float, float] | None = None  # in place of the settings' shares: see `filled_by`

    @classmethod
    def of(cls, settings: Split, steps: Ints, counts: Ints) -> Self:
        """From the sorted distinct steps of the data, and how many users were seen in each."""
        share_before = (np.cumsum(counts) - counts) / counts.sum()
        first_at_bound = np.searchsorted(share_before, _bounds(settings) - _ROUNDING)
        steps_and_one_more = np.append(steps, steps.max() + 1)  # a split that gets no step starts after the data
        validation_start, test_start = steps_and_one_more[first_at_bound].tolist()
        return cls(settings, cuts=(validation_start, test_start))

    @classmethod
    def test_only(cls, settings: Split, first_step: int) -> Self:
        """One that assigns every step to TEST."""
        return cls(settings, cuts=(first_step, first_step), party_bounds=(0.0, 0.0))

    def filled_by(self, parties: Ints) -> Self:
        """If chance leaves a split with none of a few distinct parties, divide them by the order of their draws."""
        if self.settings.by != "party" or len(parties) < len(SPLITS):
            return self
        has_every_split = len(np.unique(self.draw(parties))) == len(SPLITS)
        if has_every_split:
            return self
        draws = np.sort(_uniform_draw(parties, self.settings.seed))
        spare = len(parties) - len(SPLITS)  # after each split has got one
        test_parties = 1 + int(spare * self.settings.test)
        validation_parties = 1 + int(spare * self.settings.validation)
        first_test = len(parties) - test_parties
        first_validation = first_test - validation_parties
        return replace(self, party_bounds=(float(draws[first_validation]), float(draws[first_test])))

    def __call__(self, user: Ints, party: Ints, step: Ints) -> Ints:
        """The split of each step."""
        if self.settings.by == "time":
            return np.searchsorted(self.cuts, step, side="right").astype(np.int8)
        return self.draw(party if self.settings.by == "party" else user)

    def draw(self, keys: Ints) -> Ints:
        """The split of each user or party. It follows from the key and the seed alone, whatever else the data holds."""
        bounds = self.party_bounds or _bounds(self.settings)
        split = np.searchsorted(bounds, _uniform_draw(keys, self.settings.seed), side="right")
        return split.astype(np.int8)


def training_checksum(traces: Traces) -> int:
    """Stands for which users train, and in which steps. It is a sum, so those of the shards add up to the whole's."""
    is_training = traces.split == TRAIN
    user = np.repeat(traces.user, traces.lengths)
    hashes = hash_rows(np.column_stack([user[is_training], traces.step[is_training]]))
    return int(hashes.sum())


def _bounds(settings: Split) -> Floats:
    """The shares of the data that lie before validation, and before test."""
    return np.array([1 - settings.test - settings.validation, 1 - settings.test])


def _uniform_draw(keys: Ints, seed: int) -> Floats:
    """A number from 0 to 1 for each key, which looks random and is always the same for that key and seed."""
    salt = hash_integers(np.array([seed]))
    return hash_integers(keys.astype(np.uint64) ^ salt) / _HASH_VALUES

"""How long a network trains, and at what learning rate.

An item is what a batch is made of, such as a window. An example is one answer to learn, and an item may hold several.
An epoch shows as many examples as the data has. A round is the batches between two validations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MIN_BATCH_EXAMPLES = 64  # of the default batch
_MAX_BATCH_EXAMPLES = 2048
_MIN_BATCH_ITEMS = 8
_MAX_DEFAULT_EPOCHS = 100  # however little data there is

_MIN_ROUNDS = 12  # in a budget that is large enough, so that early stopping has something to go by
_MIN_ROUND_BATCHES = 50  # so that validating and saving do not take longer than training

_DECAY_SLOPE = 1.5  # the rate is held for the first third of the budget, and then falls in a line to zero
_CUT_FACTOR = 0.5  # on the learning rate, for each round that brings no gain
_MAX_CUTS = 3


def default_batch_size(examples: int, examples_per_item: float) -> int:
    """The items in a batch that holds about 2 × √examples examples, rounded to a power of two.

    Little data needs many updates, and much data needs each update to be efficient.
    """
    exponent = np.round(np.log2(examples) / 2 + 1)
    batch_examples = float(np.clip(2**exponent, _MIN_BATCH_EXAMPLES, _MAX_BATCH_EXAMPLES))
    return max(_MIN_BATCH_ITEMS, round(batch_examples / examples_per_item))


def default_epochs(examples: int, effort: float) -> float:
    """The epochs that show effort × √examples examples: many on little data, and part of one on very much."""
    return min(_MAX_DEFAULT_EPOCHS, effort / math.sqrt(examples))


class Budget(NamedTuple):
    """All the batches that a fit may take."""

    rounds: int
    batches_per_round: int


def plan_budget(epochs: float, examples: int, examples_per_batch: float) -> Budget:
    """Divide the epochs into rounds. A round is one epoch, or less if that would give too few rounds."""
    batches_per_epoch = examples / examples_per_batch
    batches = epochs * examples / examples_per_batch

    round_length = min(batches_per_epoch, batches / _MIN_ROUNDS)
    round_length = max(round_length, _MIN_ROUND_BATCHES)
    batches_per_round = math.ceil(min(round_length, batches))
    rounds = max(1, round(batches / batches_per_round))
    return Budget(rounds=rounds, batches_per_round=batches_per_round)


class Plateau(NamedTuple):
    """How validation has failed to improve."""

    rounds_since_best: int
    setbacks: int  # all the rounds that did not beat the best one before them


def find_plateau(validation_losses: Sequence[float]) -> Plateau:
    """The plateau after rounds with these losses."""
    best_loss = math.inf
    rounds_since_best = 0
    setbacks = 0
    for loss in validation_losses:
        if loss < best_loss:
            best_loss = loss
            rounds_since_best = 0
        else:
            rounds_since_best += 1
            setbacks += 1
    return Plateau(rounds_since_best=rounds_since_best, setbacks=setbacks)


def learning_rate(initial: float, rounds_done: int, rounds: int, plateau: Plateau) -> float:
    """The rate for the next round. It decays over the budget, and is cut for each setback."""
    cuts = min(plateau.setbacks, _MAX_CUTS)
    return initial * _linear_decay(rounds_done, rounds) * _CUT_FACTOR**cuts


def _linear_decay(rounds_done: int, rounds: int) -> float:
    """A factor from one down to zero, taken at the middle of the next round."""
    progress = (rounds_done + 0.5) / rounds
    return min(1, _DECAY_SLOPE * (1 - progress))

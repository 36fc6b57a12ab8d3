"""The budget and the learning rate, against values worked out on paper."""

import pytest

from mobility_core.models.networks.schedule import (
    Budget,
    Plateau,
    default_batch_size,
    default_epochs,
    find_plateau,
    learning_rate,
    plan_budget,
)


@pytest.mark.parametrize(
    ("examples", "per_item", "items"), [(2**16, 1, 512), (2**16, 4, 128), (100, 1, 64), (100, 32, 8), (10**9, 1, 2048)]
)
def test_the_default_batch_grows_with_the_root_of_the_data(examples, per_item, items):
    assert default_batch_size(examples, per_item) == items


def test_the_default_epochs_fall_with_the_root_of_the_data():
    assert [default_epochs(examples, effort=2500) for examples in (100, 10_000, 25_000_000)] == [100, 25, 0.5]


@pytest.mark.parametrize(
    ("epochs", "examples", "budget"),
    [
        (20, 1_000, Budget(rounds=20, batches_per_round=100)),  # an epoch a round
        (1, 12_000, Budget(rounds=12, batches_per_round=100)),  # less, to have twelve rounds
        (20, 100, Budget(rounds=4, batches_per_round=50)),  # more, to have fifty batches
        (0.25, 100, Budget(rounds=1, batches_per_round=3)),  # all that there is
    ],
)
def test_the_budget_is_divided_into_rounds(epochs, examples, budget):
    assert plan_budget(epochs, examples, examples_per_batch=10) == budget


def test_a_round_that_does_not_beat_the_best_one_is_a_setback():
    assert find_plateau([]) == Plateau(rounds_since_best=0, setbacks=0)
    assert find_plateau([3, 4, 2]) == Plateau(rounds_since_best=0, setbacks=1)
    assert find_plateau([3, 4, 2, 2, 2.5]) == Plateau(rounds_since_best=2, setbacks=3)


def test_the_rate_is_held_and_then_falls():
    rates = [learning_rate(1, done, 6, find_plateau([])) for done in range(6)]
    assert rates == pytest.approx([1, 1, 7 / 8, 5 / 8, 3 / 8, 1 / 8])


def test_the_rate_is_halved_at_most_three_times():
    rates = [learning_rate(1, 0, 6, Plateau(rounds_since_best=0, setbacks=setbacks)) for setbacks in range(5)]
    assert rates == [1, 1 / 2, 1 / 4, 1 / 8, 1 / 8]

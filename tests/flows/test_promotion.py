"""The rules of promotion, case by case."""

import pytest

from flows.registry.promotion import Comparison, choose_challenger, judge
from mobility_core.models.catalog import CATALOG


def challenger(**accuracy):
    summary = {name: {"accuracy_validation": value} for name, value in accuracy.items()}
    return choose_challenger(summary, CATALOG)


def test_the_best_model_that_can_serve_challenges_even_if_one_that_cannot_is_better():
    assert challenger(hmm=0.337, mt=0.45, encdec=0.43, journey=0.42) == "encdec"


def test_a_baseline_challenges_if_no_network_is_better():
    assert challenger(lstm=0.3, gmm=0.4, vgmm=0.5) == "gmm"
    assert challenger(lstm=0.4, gmm=0.4) == "gmm"
    assert challenger(lstm=None, gmm=None) == "gmm"


def test_nothing_challenges_if_nothing_can_serve():
    assert challenger(vgmm=0.5) is None


def test_models_are_ranked_as_they_would_be_served():
    summary = {
        "gmm": {"accuracy_validation": 0.5, "served_accuracy_validation": 0.4},
        "lstm": {"accuracy_validation": 0.45},
    }
    assert choose_challenger(summary, CATALOG) == "lstm"


@pytest.mark.parametrize(
    ("comparison", "promoted"),
    [
        (Comparison(0.51, 0.5, 100), True),
        (Comparison(0.5, 0.5, 100), True),
        (Comparison(0.4999, 0.5, 100), False),
        (Comparison(None, None, 0), False),
        (Comparison(0.1, None, 100), True),
    ],
)
def test_a_challenger_must_be_at_least_as_good(comparison, promoted):
    assert judge("version 1", comparison).promoted is promoted

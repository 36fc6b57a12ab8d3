"""The rules of promotion, case by case."""

import pytest

from flows.registry.promotion import Comparison, choose_challenger, decide

BASELINES = {"stay": 0.2, "gmm": 0.4, "vgmm": 0.5}


@pytest.mark.parametrize(
    ("fresh", "champion", "expected"),
    [
        ({"lstm": 0.6}, "gmm", "lstm"),
        ({"lstm": 0.6, "journey": 0.7}, "lstm", "journey"),
        ({"lstm": 0.5}, None, "gmm"),  # a tie beats nothing, and vgmm cannot serve
        ({"lstm": 0.45}, "stay", "gmm"),
        ({"lstm": 0.45}, "lstm", None),
        ({"lstm": 0.3, "gmm": 0.55}, "lstm", "gmm"),
    ],
)
def test_who_may_challenge(fresh, champion, expected):
    assert choose_challenger(BASELINES | fresh, champion) == expected


@pytest.mark.parametrize(
    ("comparison", "promoted"),
    [
        (Comparison(0.51, 0.5, 100), True),
        (Comparison(0.5, 0.5, 100), False),
        (Comparison(0.4, 0.5, 100), False),
        (Comparison(None, None, 0), False),
        (Comparison(0.1, None, 100), True),
    ],
)
def test_the_holder_must_be_beaten(comparison, promoted):
    assert decide("version 1", comparison).promoted is promoted

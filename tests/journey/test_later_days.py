"""On real tickets with default settings, what `journey` reports and states must hold on later days."""

from pathlib import Path

import pytest

from benchmarks.later_days import later_days, verona

SHARED = Path(__file__).parents[3] / "shared" / "data"
# This is one fit, and another processor's rounding changes it as another seed would, by a point or two. So both limits
# are wider than those that `benchmarks/later_days.py` meets in the mean. A split by user gives gaps of eight points.
MAX_GAP = 0.045
MIN_ACCURACY = 0.385


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_the_reported_accuracy_and_the_stated_probability_hold_on_later_days(tmp_path):
    for figures in later_days(verona(SHARED, tmp_path), "journey", seed=0).values():
        assert figures["held_out"] == pytest.approx(figures["later"], abs=MAX_GAP)
        assert figures["later_stated"] == pytest.approx(figures["later"], abs=MAX_GAP)
        assert figures["later"] >= MIN_ACCURACY

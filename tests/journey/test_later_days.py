"""On real tickets with default settings, what `journey` reports and states must hold on later days."""

from pathlib import Path

import pytest

from benchmarks.later_days import later_days, verona

SHARED = Path(__file__).parents[3] / "shared" / "data"
MAX_GAP = 0.03
MIN_ACCURACY = 0.39  # about two standard errors under the mean over seeds, since this is one fit


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_the_reported_accuracy_and_the_stated_probability_hold_on_later_days(tmp_path):
    for figures in later_days(verona(SHARED, tmp_path), "journey", seed=0).values():
        assert figures["held_out"] == pytest.approx(figures["later"], abs=MAX_GAP)
        assert figures["later_stated"] == pytest.approx(figures["later"], abs=MAX_GAP)
        assert figures["later"] >= MIN_ACCURACY

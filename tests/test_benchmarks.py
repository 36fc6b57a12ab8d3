"""The benchmarks still run on tiny inputs, and agree with their rivals. Nothing here is timed."""

from pathlib import Path

import pytest

from benchmarks import keras_training
from benchmarks.__main__ import BENCHMARKS
from benchmarks.timing import run


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_agrees_with_its_rival(name):
    rows = run(BENCHMARKS[name], quick=True)
    assert rows
    assert [row["work"] for row in rows if row["same result"] is False] == []


def test_the_training_benchmark_needs_only_keras_and_numpy():
    assert "mobility_core" not in Path(keras_training.__file__).read_text()
    assert keras_training.targets_a_second(units=4, batch=4, steps=1, every_step=True, policy="float32") > 0

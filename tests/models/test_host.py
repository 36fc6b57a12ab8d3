"""Fitting, loading and asking a network leave the process as it was."""

import os
import subprocess
import sys
from pathlib import Path

# A process of its own, since some of these changes happen only once, and another test may have made them.
HOST = """
import logging, multiprocessing, os, random, threading, warnings

import keras
import numpy as np
import tensorflow as tf

from mobility_core.models.base import Run
from mobility_core.models.store import create
from tests.models.test_lstm import accuracy, fit, trips


def next_random_numbers():
    return random.random(), np.random.random(), float(tf.random.uniform(())), float(keras.random.uniform(()))


def settings():
    return {
        "environment": dict(os.environ),
        "threads": [thread.name for thread in threading.enumerate() if not thread.name.startswith("Dummy")],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "precision": keras.config.dtype_policy().name,
    }


keras.utils.set_random_seed(7)
next_random_numbers()
expected = next_random_numbers()

keras.utils.set_random_seed(7)
next_random_numbers()
keras.config.set_dtype_policy("mixed_bfloat16")
before = settings()

data = trips(50, 0, planted=True)
model = fit(data, Run(), max_epochs=1, softmax_samples=2)
loaded = create("lstm", model.domain, model.settings.model_dump())
loaded.restore(model.state())
accuracy(loaded, data)

assert next_random_numbers() == expected
assert settings() == before, (settings(), before)
"""


def test_a_network_leaves_its_host_alone():
    host = subprocess.run(
        [sys.executable, "-c", HOST],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"},
        capture_output=True,
        text=True,
    )
    assert host.returncode == 0, host.stderr
    assert "M_TRIM_THRESHOLD" not in host.stderr  # which TensorFlow logs when it retunes the memory allocator

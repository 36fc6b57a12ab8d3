"""Training on several devices, and running out of memory."""

import sys
from pathlib import Path

import pytest
import tensorflow as tf

from mobility_core import SettingsError
from mobility_core.models.networks import runtime
from tests.workspaces import run

ON_TWO_DEVICES = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

from mobility_core.models.base import Run
from tests.models.test_lstm import accuracy, fit, trips

run = Run()
model = fit(trips(600, 0, planted=True), run, max_epochs=12, softmax_samples=2)
assert run.facts["device"] == "CPU:0, CPU:1"
assert model.network.distribute_strategy.num_replicas_in_sync == 2
assert accuracy(model, trips(200, 1, planted=True)) > 0.95
assert all(weights.dtype == "float32" for weights in model.state().values())
"""


def test_a_network_learns_on_two_logical_devices():
    run(Path(__file__).parents[2], sys.executable, "-c", ON_TWO_DEVICES)


def test_running_out_of_memory_names_the_setting():
    advice = runtime.memory_advice("lstm", 512, "models.lstm.")
    with pytest.raises(SettingsError, match=r"models\.lstm\.batch_size \(now 512\)"), advice:
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

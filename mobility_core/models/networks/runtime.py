"""Where and how networks run: devices, precision and compiled inference. The only module that knows the back end."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain
from typing import Any

import keras

from mobility_core.errors import SettingsError

_TRACING = threading.Lock()


def _tensorflow() -> Any:
    """The module, or None on another back end."""
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow

    return tensorflow


@cache
def devices() -> list[str]:
    """The GPUs, or else the CPU."""
    if tf := _tensorflow():
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return [device.name.removeprefix("/device:") for device in found]
    return [str(device).upper() for device in keras.distribution.list_devices()]


def on_gpu() -> bool:
    return not devices()[0].startswith("CPU")


@cache
def _strategy() -> Any:
    tf = _tensorflow()
    return tf.distribute.MirroredStrategy(devices()) if tf and len(devices()) > 1 else None


def distributed() -> AbstractContextManager[Any]:
    """Variables made in this scope are mirrored on all the devices."""
    return _strategy().scope() if _strategy() else nullcontext()


@contextmanager
def building(seed: int) -> Iterator[None]:
    """Make a network in here: seeded, on every device, and in mixed precision on a GPU.

    Weights stay float32, so they load anywhere. Give the layer that makes the logits `dtype="float32"`, or cast them.
    """
    before = keras.config.dtype_policy()
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy("mixed_float16" if on_gpu() else "float32")
    try:
        with distributed():
            yield
    finally:
        keras.config.set_dtype_policy(before)


def lstm(units: int, *, unroll: bool = False, **options: Any) -> keras.layers.LSTM:
    """An LSTM layer that a GPU can run with its fused kernel. Only a CPU unrolls it."""
    return keras.layers.LSTM(units, unroll=unroll and not on_gpu(), **options)


def _specs(arrays: Any) -> Any:
    """For any length of the first axis."""
    spec = _tensorflow().TensorSpec
    return keras.tree.map_structure(lambda array: spec((None, *array.shape[1:]), array.dtype), arrays)


def prefetched(batches: Iterator[Any]) -> Any:
    """Batches of one shape for `fit`, each made while the network works on the one before.

    Keras would tune the prefetching, and then wait for the tuner to wake, for up to as long as the fit has taken.
    """
    if not (tf := _tensorflow()):
        return batches
    first, options = next(batches), tf.data.Options()
    options.autotune.enabled = False
    dataset = tf.data.Dataset.from_generator(lambda: chain([first], batches), output_signature=_specs(first))
    return dataset.prefetch(2).with_options(options)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of tensors as a fast function of NumPy arrays. It is traced once, whatever the length of the first
    axis. The results are the caller's to change."""
    tf, traced = _tensorflow(), {}

    def call(*inputs: Any) -> Any:
        if not tf:
            outputs = function(*keras.tree.map_structure(keras.ops.convert_to_tensor, inputs))
            return keras.tree.map_structure(lambda tensor: keras.ops.convert_to_numpy(tensor).copy(), outputs)
        specs = _specs(inputs)
        key = tuple(keras.tree.flatten(specs))
        with _TRACING:
            if key not in traced:
                traced[key] = tf.function(function, input_signature=specs, autograph=False)
                traced[key].get_concrete_function()
        return keras.tree.map_structure(lambda tensor: tensor.numpy(), traced[key](*inputs))

    return call


@contextmanager
def memory_advice(name: str, batch_size: int) -> Iterator[None]:
    """Turn running out of memory into a message that names the settings to lower."""
    tf = _tensorflow()
    exhausted = (MemoryError, tf.errors.ResourceExhaustedError) if tf else (MemoryError,)
    try:
        yield
    except exhausted:
        raise SettingsError(
            f"{name} ran out of memory on {devices()[0]}. Lower its batch_size (now {batch_size}) or its units."
        ) from None

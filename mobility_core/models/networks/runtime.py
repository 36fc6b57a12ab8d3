"""Where and how networks run: devices, precision, seeds and compiled inference.

This is the only module that knows which back end Keras uses.
"""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import keras

from mobility_core.errors import SettingsError

Tensor: TypeAlias = Any  # of whichever back end is in use

_PREFETCHED_BATCHES = 2

_SEEDING = threading.RLock()  # Python's generator is shared, so one thread at a time may seed it
_TRACING = threading.Lock()  # so that threads which call a new function at the same time trace it once


def _tensorflow() -> Any:
    """The module, or None on another back end."""
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow

    return tensorflow


@cache
def devices() -> list[str]:
    """The names of the GPUs, or else of the CPU, such as `GPU:0`."""
    tf = _tensorflow()
    if tf is None:
        return [str(device).upper() for device in keras.distribution.list_devices()]
    found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return [device.name.removeprefix("/device:") for device in found]


def on_gpu() -> bool:
    return not any(device.startswith("CPU") for device in devices())


@cache
def _strategy() -> Any:
    """TensorFlow's strategy for training on several devices, or None if there is no need for one."""
    tf = _tensorflow()
    if tf is None or len(devices()) == 1:
        return None
    return tf.distribute.MirroredStrategy(devices())


def distributed() -> AbstractContextManager[Any]:
    """Variables made in this scope are mirrored on all the devices."""
    strategy = _strategy()
    return nullcontext() if strategy is None else strategy.scope()


@contextmanager
def building(seed: int) -> Iterator[None]:
    """A network made in this scope is seeded, lies on every device, and computes in mixed precision on a GPU.

    Weights stay float32, so they load anywhere. Give the layer that makes the logits `dtype="float32"`, or cast them.
    A layer that calls `keras.random` itself must make its own `SeedGenerator`, and do so in this scope.
    """
    policy = "mixed_float16" if on_gpu() else "float32"
    with _seeded(seed), _dtype_policy(policy), distributed():
        yield


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed Python's generator, and put it back as it was afterwards.

    Each initializer and dropout layer of Keras draws a seed of its own from that generator when it is made, and
    needs no other. So NumPy's and TensorFlow's global generators are left alone.
    """
    with _SEEDING:
        before = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(before)


@contextmanager
def _dtype_policy(policy: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def lstm(units: int, *, unroll: bool = False, **options: Any) -> keras.layers.LSTM:
    """An LSTM layer. It is unrolled only on a CPU, since a GPU's fused kernel cannot run an unrolled one."""
    return keras.layers.LSTM(units, unroll=unroll and not on_gpu(), **options)


def _signature(arrays: Any) -> Any:
    """TensorFlow's description of nested arrays, with any length allowed on their first axis."""
    tf = _tensorflow()

    def describe(array: Any) -> Any:
        return tf.TensorSpec((None, *array.shape[1:]), array.dtype)

    return keras.tree.map_structure(describe, arrays)


def prefetched(batches: Iterator[Any]) -> Any:
    """Batches for `fit`, each made while the network works on the one before. They have one shape, and never run out.

    `Dataset.from_generator` would be shorter, but it changes the settings of the process's memory allocator for good.
    """
    tf = _tensorflow()
    if tf is None:
        return batches
    first = next(batches)
    specs = keras.tree.flatten(_signature(first))
    upcoming = chain([first], batches)

    def next_arrays() -> Any:
        return keras.tree.flatten(next(upcoming))

    def next_tensors(_: Tensor) -> Any:
        tensors = tf.numpy_function(next_arrays, [], [spec.dtype for spec in specs])
        shaped = [tf.ensure_shape(tensor, spec.shape) for tensor, spec in zip(tensors, specs, strict=True)]
        return keras.tree.pack_sequence_as(first, shaped)

    dataset = tf.data.Dataset.counter().map(tf.autograph.experimental.do_not_convert(next_tensors))
    # With tuning, the end of `fit` waits for the tuner to wake, for up to as long as the fit has taken.
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(_PREFETCHED_BATCHES).with_options(options)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of tensors into a fast function of NumPy arrays, whose results the caller may change.

    TensorFlow traces the function once for each shape of its inputs, whatever the length of their first axis.
    """
    tf = _tensorflow()
    graphs = {}

    def call_eagerly(*inputs: Any) -> Any:
        outputs = function(*keras.tree.map_structure(keras.ops.convert_to_tensor, inputs))
        return keras.tree.map_structure(lambda tensor: keras.ops.convert_to_numpy(tensor).copy(), outputs)

    def call_graph(*inputs: Any) -> Any:
        signature = _signature(inputs)
        key = tuple(keras.tree.flatten(signature))
        with _TRACING:
            if key not in graphs:
                graphs[key] = tf.function(function, input_signature=signature, autograph=False)
                graphs[key].get_concrete_function()  # traces it now, under the lock
        outputs = graphs[key](*inputs)
        return keras.tree.map_structure(lambda tensor: tensor.numpy(), outputs)

    return call_eagerly if tf is None else call_graph


@contextmanager
def memory_advice(name: str, batch_size: int, settings_prefix: str = "") -> Iterator[None]:
    """Turn running out of memory into a message that names the settings to lower."""
    tf = _tensorflow()
    out_of_memory = (MemoryError,) if tf is None else (MemoryError, tf.errors.ResourceExhaustedError)
    try:
        yield
    except out_of_memory:
        raise SettingsError(
            f"{name} ran out of memory on {', '.join(devices())}. "
            f"Lower {settings_prefix}batch_size (now {batch_size}) or {settings_prefix}units."
        ) from None

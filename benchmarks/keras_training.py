"""Training speed of the first paper's network on whatever device Keras finds. It needs only Keras and NumPy.

Stock Keras learns one target from each sliding window, in float32. The product's way takes a loss at every step,
in mixed precision on a GPU. Choose the back end with KERAS_BACKEND.

Run: python benchmarks/keras_training.py [--units 4000] [--batch 1024] [--steps 50]
"""

import argparse
import time

import keras
import numpy as np

LOCATIONS, WINDOW, PAPER_WINDOWS = 5_903, 6, 13_000_000


def targets_a_second(units: int, batch: int, steps: int, every_step: bool, policy: str) -> float:
    keras.config.set_dtype_policy(policy)
    model = keras.Sequential(
        [
            keras.layers.Embedding(LOCATIONS, 100),
            keras.layers.LSTM(units, return_sequences=True),
            keras.layers.LSTM(units, return_sequences=every_step),
            keras.layers.Dense(LOCATIONS, dtype="float32"),
        ]
    )
    model.compile(
        "adam",
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        jit_compile=keras.backend.backend() == "jax",
    )
    paths = np.random.default_rng(0).integers(LOCATIONS, size=(batch * steps, WINDOW + 1), dtype=np.int32)
    windows, answers = paths[:, :-1], paths[:, 1:] if every_step else paths[:, -1]
    model.fit(windows, answers, batch, verbose=0)  # compiles
    started = time.perf_counter()
    model.fit(windows, answers, batch, verbose=0)
    return answers.size / (time.perf_counter() - started)


def has_gpu() -> bool:
    if keras.backend.backend() == "tensorflow":
        import tensorflow

        return bool(tensorflow.config.list_physical_devices("GPU"))
    if keras.backend.backend() == "torch":
        import torch

        return torch.cuda.is_available()
    return not keras.distribution.list_devices()[0].startswith("cpu")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--units", 4000), ("--batch", 1024), ("--steps", 50)):
        parser.add_argument(name, type=int, default=default)
    sizes = vars(parser.parse_args())
    stock = targets_a_second(**sizes, every_step=False, policy="float32")
    ours = targets_a_second(**sizes, every_step=True, policy="mixed_float16" if has_gpu() else "float32")
    print(f"{keras.backend.backend()} on a {'GPU' if has_gpu() else 'CPU'}, 2 x {sizes['units']} units")
    for name, rate in (("stock Keras", stock), ("every step", ours)):
        print(f"{name}: {rate:,.0f} targets a second, {PAPER_WINDOWS / rate / 60:,.1f} minutes for 13 million")
    print(f"ratio: {ours / stock:.1f}")

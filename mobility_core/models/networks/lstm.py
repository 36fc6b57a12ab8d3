"""`lstm`: an embedding, stacked LSTM layers and a softmax, over sliding windows (Crivellari and Beinat, 2020)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Run, State
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import LocationSoftmax, map_vectors
from mobility_core.models.networks.training import PaperNetwork, TrainingData, load_weights, train, validation, weights
from mobility_core.models.prior import popularity
from mobility_core.models.stepwise import Stepwise
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Traces


class LstmSettings(PaperNetwork):
    paper: ClassVar = {
        "embedding": 100,
        "units": 4000,
        "layers": 2,
        "dropout": 0.0,
        "weight_decay": 0.0,
        "every_step": False,
        "softmax_samples": None,
        "learning_rate": 0.001,
    }

    embedding: int = Field(64, ge=1)
    units: int = Field(96, ge=1)
    layers: int = Field(2, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    every_step: bool = True  # a loss after each step of a window, which also teaches short ones; or after the last
    softmax_samples: int | None = Field(512, ge=1)  # None: the full softmax in training too


class Lstm(Stepwise[LstmSettings]):
    Settings = LstmSettings

    def _build(self) -> None:
        settings, size, window = self.settings, self.domain.size, self.domain.window
        with runtime.building(settings.seed):
            self.embedding = keras.layers.Embedding(size, settings.embedding)
            self.softmax = LocationSoftmax(size, settings.units, settings.softmax_samples, settings.seed)

            windows = keras.Input((window,), dtype="int32")  # (batch, window), padded at the end
            states = self.embedding(windows)  # (batch, window, embedding)
            for _ in range(settings.layers):  # to (batch, window, units)
                states = runtime.lstm(settings.units, return_sequences=True, unroll=window <= 12)(states)
            self.reader = keras.Model(windows, states)

            answers = keras.Input((window if settings.every_step else 1,), dtype="int32")
            states = keras.layers.Dropout(settings.dropout)(states if settings.every_step else states[:, -1:])
            self.network = keras.Model([windows, answers], self.softmax(states, answers))
        self._predict = runtime.compiled(self._forward)

    def _forward(self, windows: Any, last: Any) -> Any:
        state = ops.take_along_axis(self.reader(windows), last[:, None, None], axis=1)[:, 0]  # (batch, units)
        return ops.softmax(self.softmax.logits(state))  # (batch, locations)

    def fit(self, traces: Traces, run: Run) -> None:
        self._build()
        settings, window = self.settings, self.domain.window
        self.embedding.set_weights([0.3 * map_vectors(self.domain, settings.embedding, settings.seed)])
        self.softmax.start_from(self.domain, popularity(traces, self.domain.size))

        ends = traces.examples(window, TRAIN) + 1  # the last row of each item
        distinct, per_item = len(ends), 1.0
        if settings.every_step:  # runs that are shorter than a window teach too
            follows = (traces.run_length > 1) & (traces.split == TRAIN)
            short = follows & ~np.append(follows[1:], False) & (traces.run_length <= window)
            ends = np.append(ends, np.flatnonzero(short))
            distinct, per_item = int(follows.sum()), float(np.minimum(traces.run_length[ends] - 1, window).mean())

        def batch(items: Ints) -> tuple[Any, Floats]:
            path, length = _left_aligned(traces.windows(ends[items], window + 1))
            known = (np.arange(1, window + 1) < length[:, None]).astype(np.float32)
            first = 0 if settings.every_step else window - 1
            return (path[:, :-1], path[:, 1 + first :]), known[:, first:]

        validate = validation(self, traces, traces.examples(window, VALIDATION))
        train(self.network, TrainingData(len(ends), batch, validate, distinct, per_item), settings, run)

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        path, length = _left_aligned(windows)
        probabilities: Floats = self._predict(path, length - 1)
        return probabilities

    def state(self) -> State:
        return weights(self.network)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._build()
        load_weights(self.network, state)


def _left_aligned(windows: Ints) -> tuple[Ints, Ints]:
    """Windows with their known steps first and the last repeated after them, and the number of known steps."""
    width, missing = windows.shape[1], (windows == NOWHERE).sum(axis=1)
    columns = np.minimum(np.arange(width) + missing[:, None], width - 1)
    return np.take_along_axis(windows, columns, axis=1).astype(np.int32), (width - missing).astype(np.int32)

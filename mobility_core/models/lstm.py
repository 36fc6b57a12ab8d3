"""`lstm`: an embedding, stacked LSTM layers and a softmax, over sliding windows (Crivellari and Beinat, 2020)."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import layers
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models.base import Run, State
from mobility_core.models.stepwise import Stepwise
from mobility_core.models.training import Lessons, Training, load_weights, train, weights
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries, Traces


class LstmSettings(Training):
    embedding: int = Field(64, ge=1)
    units: int = Field(128, ge=1)
    layers: int = Field(2, ge=1)
    dropout: float = Field(0.2, ge=0, lt=1)
    short_windows: bool = True  # also learn from windows that a gap cuts short


class Lstm(Stepwise[LstmSettings]):
    Settings = LstmSettings

    def _build(self) -> None:
        settings, size = self.settings, self.domain.size
        keras.utils.set_random_seed(settings.seed)
        windows = keras.Input((self.domain.window,), dtype="int32")  # (batch, window)
        x = layers.Embedding(size + 1, settings.embedding)(windows + 1)  # row 0 stands for NOWHERE
        for layer in range(settings.layers):
            x = layers.LSTM(settings.units, return_sequences=layer < settings.layers - 1, unroll=True)(x)
        x = layers.Dropout(settings.dropout)(x)  # (batch, units)
        logits = layers.Dense(size)(x)  # (batch, locations)
        self.network = keras.Model(windows, logits)
        self._softmax = keras.Model(windows, layers.Softmax()(logits))

    def fit(self, traces: Traces, run: Run) -> None:
        self._build()
        window = self.domain.window
        last = traces.examples(1 if self.settings.short_windows else window, TRAIN).astype(np.int32)
        held_out = traces.examples(window, VALIDATION)
        held_out = held_out[:: 1 + len(held_out) // 50_000]

        def batch(items: Ints) -> tuple[Ints, Ints]:
            return traces.windows(last[items], window), traces.location[last[items] + 1]

        def validate() -> dict[str, float]:
            loss = hits = 0.0
            for part in batches(len(held_out), 1024):
                probabilities = self.probabilities(Queries.of(traces, held_out[part]))
                answers = traces.location[held_out[part] + 1]
                loss -= np.log(probabilities[np.arange(len(answers)), answers] + 1e-12).sum()
                hits += (probabilities.argmax(axis=1) == answers).sum()
            return {"val_loss": loss / len(held_out), "val_accuracy": hits / len(held_out)}

        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        train(self.network, loss, Lessons(len(last), batch, validate), self.settings, run)

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        if not len(windows):
            return np.empty((0, self.domain.size), np.float32)
        return np.asarray(self._softmax.predict_on_batch(windows.astype(np.int32)))

    def state(self) -> State:
        return weights(self.network)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._build()
        load_weights(self.network, state)

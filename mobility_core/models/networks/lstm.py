"""`lstm`: an embedding, stacked LSTM layers and a softmax, over sliding windows (Crivellari and Beinat, 2020)."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Run, State
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import LocationSoftmax, initial_embedding
from mobility_core.models.networks.runtime import Tensor
from mobility_core.models.networks.taught_moves import TaughtMoves
from mobility_core.models.networks.training import (
    Batch,
    PaperNetwork,
    TrainingData,
    load_weights,
    train,
    validation,
    weights,
)
from mobility_core.models.prior import popularity
from mobility_core.models.rare_moves import user_of_rows
from mobility_core.models.stepwise import Stepwise
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Traces

_MAX_UNROLLED_STEPS = 12  # an unrolled LSTM runs faster on a CPU, but a long one is slow to trace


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

    # The network

    def _build(self) -> None:
        """Make `reader`, from windows to the LSTM's outputs, and `network`, which goes on to the losses."""
        settings = self.settings
        window = self.domain.window
        unroll = window <= _MAX_UNROLLED_STEPS
        with runtime.building(settings.seed):
            self.embedding = keras.layers.Embedding(self.domain.size, settings.embedding)
            self.softmax = LocationSoftmax(self.domain.size, settings.units, settings.softmax_samples, settings.seed)

            windows = keras.Input((window,), dtype="int32")  # (batch, window), padded at the end
            outputs = self.embedding(windows)  # (batch, window, embedding)
            for _ in range(settings.layers):
                layer = runtime.lstm(settings.units, return_sequences=True, unroll=unroll)
                outputs = layer(outputs)  # (batch, window, units)
            self.reader = keras.Model(windows, outputs)

            answers = keras.Input((self._taught_steps,), dtype="int32")  # (batch, taught steps)
            if not settings.every_step:
                outputs = outputs[:, -1:]
            outputs = keras.layers.Dropout(settings.dropout)(outputs)  # (batch, taught steps, units)
            losses = self.softmax(outputs, answers)  # (batch, taught steps)
            self.network = keras.Model([windows, answers], losses)
        self._predict = runtime.compiled(self._forward)

    @property
    def _taught_steps(self) -> int:
        """How many of a window's last steps have a loss."""
        return self.domain.window if self.settings.every_step else 1

    def _forward(self, windows: Tensor, last_step: Tensor) -> Tensor:
        """(batch, locations) the probabilities after the (batch,) last known step of (batch, window) windows."""
        outputs = self.reader(windows)  # (batch, window, units)
        output = ops.take_along_axis(outputs, last_step[:, None, None], axis=1)  # (batch, 1, units)
        return ops.softmax(self.softmax.logits(ops.squeeze(output, axis=1)))

    # Training

    def fit(self, traces: Traces, run: Run) -> None:
        self._build()
        self.embedding.set_weights([initial_embedding(self.domain, self.settings.embedding, self.settings.seed)])
        shares = popularity(traces, self.domain)
        self.softmax.start_from(self.domain, shares)
        train(self.network, self._training_data(traces, shares), self.settings, run)

    def _training_data(self, traces: Traces, shares: Floats) -> TrainingData:
        """An item is a window and the answer after it, and is known by the answer's row."""
        window = self.domain.window
        is_answer = (traces.run_length > 1) & (traces.split == TRAIN)
        rows = np.flatnonzero(is_answer)
        user = user_of_rows(traces)[rows]
        moves = TaughtMoves(traces.location[rows - 1], traces.location[rows], user, self.domain, shares)
        move_of_row = np.cumsum(is_answer, dtype=np.int32) - 1  # of the move that ends there

        answer_rows = traces.examples(window, TRAIN) + 1
        if self.settings.every_step:
            # Every transition without a gap is an example, also in a run that is too short to fill a window.
            next_is_answer = np.append(is_answer[1:], False)
            ends_short_run = is_answer & ~next_is_answer & (traces.run_length <= window)
            answer_rows = np.append(answer_rows, np.flatnonzero(ends_short_run))
            examples = len(rows)
            per_item = float(np.minimum(traces.run_length[answer_rows] - 1, window).mean())
        else:
            examples = len(answer_rows)
            per_item = 1.0
        return TrainingData(
            count=len(answer_rows),
            batch=lambda items: self._batch(traces, answer_rows[items], moves, move_of_row),
            validate=validation(self, traces, traces.examples(window, VALIDATION)),
            examples=examples,
            per_item=per_item,
        )

    def _batch(self, traces: Traces, answer_rows: Ints, moves: TaughtMoves, move_of_row: Ints) -> Batch:
        window = self.domain.window
        paths = _pad_at_end(traces.windows(answer_rows, window + 1))
        windows = paths.locations[:, :-1]  # (batch, window)
        taught_steps = np.arange(window - self._taught_steps, window)
        answers_after = paths.length[:, None] - 2 - taught_steps  # (batch, taught steps) negative for padding
        move = move_of_row[answer_rows[:, None] - np.maximum(answers_after, 0)]  # out of each of those steps
        return (windows, moves.answers(move)), np.where(answers_after >= 0, moves.weight[move], 0)

    # Predicting

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        padded = _pad_at_end(windows)
        probabilities: Floats = self._predict(padded.locations, padded.length - 1)
        return probabilities

    def location_vectors(self) -> Floats:
        return np.asarray(self.embedding.embeddings)

    def state(self) -> State:
        return weights(self.network)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._build()
        load_weights(self.network, state)


class _PaddedWindows(NamedTuple):
    locations: Ints  # (n, width) the known steps, and then the last of them repeated
    length: Ints  # (n,) the number of known steps


def _pad_at_end(windows: Ints) -> _PaddedWindows:
    """Move the known steps of (n, width) windows to the front, so that no padding comes before what an LSTM reads."""
    _, width = windows.shape
    missing = np.count_nonzero(windows == NOWHERE, axis=1)
    columns = np.minimum(np.arange(width) + missing[:, None], width - 1)
    locations = np.take_along_axis(windows, columns, axis=1)
    return _PaddedWindows(locations=locations.astype(np.int32), length=(width - missing).astype(np.int32))

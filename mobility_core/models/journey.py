"""`journey`: one network for any number of steps ahead and any pair of groups, over traces with gaps.

An LSTM reads the latest steps. With the facts of a question, its state weighs a short list of candidate locations,
each described by the crowd's counts, the user's whole past and distances. What is left goes to all other locations.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models import journey_counts, runtime
from mobility_core.models.base import Predictor, Run, State, Translator
from mobility_core.models.journey_counts import Counts
from mobility_core.models.journey_inputs import Asked, Inputs, Part, Question
from mobility_core.models.journey_lessons import Strips
from mobility_core.models.layers import map_vectors
from mobility_core.models.training import Lessons, Training, load_weights, train, validation, weights
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Sources, Traces

_QUESTIONS = 2048  # described at once
_VALIDATION = 8000  # examples
_EFFORT = 2000  # see Lessons


class JourneySettings(Training):
    candidates: int = Field(32, ge=1)  # locations that the network weighs for each question
    context: int = Field(16, ge=2)  # the most steps that the LSTM reads
    embedding: int = Field(16, ge=1)
    units: int = Field(32, ge=1)  # of the LSTM
    hidden: int = Field(32, ge=1)  # units for each candidate
    dropout: float = Field(0.1, ge=0, lt=1)
    without: tuple[Part, ...] = ()  # inputs to leave out, to see what they add


class Network(keras.Model):  # type: ignore[misc]
    def __init__(self, domain: Domain, settings: JourneySettings, features: int) -> None:
        super().__init__()
        dense, self.sizes = keras.layers.Dense, [settings.hidden, features, settings.embedding]
        self.places = self.add_weight(shape=(domain.size, settings.embedding), initializer="zeros", autocast=False)
        self.groups = keras.layers.Embedding(len(domain.groups) + 1, 8, keras.initializers.RandomNormal(stddev=0.3))
        self.lstm = runtime.lstm(settings.units, return_sequences=True)
        self.situation = dense(2 * settings.hidden, "relu")
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.mood, self.view = dense(settings.hidden), dense(settings.hidden, use_bias=False)
        self.taste = dense(sum(self.sizes) + 1, kernel_initializer="zeros")  # so that training starts from the prior

    def place(self, locations: Any) -> Any:
        # The product makes the gradient dense, which the optimizer handles faster than many repeated slices.
        # On several devices, Keras first traces the network with floats for all its inputs.
        return ops.cast(ops.take(self.places * 1.0, ops.cast(locations, "int32"), axis=0), self.compute_dtype)

    def read(self, locations: Any, reached: Any) -> Any:
        """(strips, steps) and (strips, steps, features) to (strips, steps, units)."""
        return self.lstm(ops.concatenate([self.place(locations), ops.cast(reached, self.compute_dtype)], axis=-1))

    def logits(self, state: Any, question: Question, training: bool = False) -> Any:
        """(n, units) to (n, candidates + 1). The last stands for all other locations."""
        facts, features, has_past = (
            ops.cast(values, self.compute_dtype) for values in (question.facts, question.features, question.has_past)
        )
        known = [state * has_past[:, None], self.place(question.here), self.groups(question.group), facts]
        situation = self.dropout(self.situation(ops.concatenate(known, axis=1)), training=training)  # (n, 2 hidden)

        _, width, candidates = features.shape
        features = ops.transpose(features, (0, 2, 1))
        views = ops.reshape(self.view(ops.reshape(features, (-1, width))), (-1, candidates, self.sizes[0]))
        views = ops.relu(views + self.mood(situation)[:, None])  # (n, candidates, hidden)
        *tastes, elsewhere = ops.split(self.taste(situation), np.cumsum(self.sizes).tolist(), axis=1)
        aspects = views, features, self.place(question.candidates)  # each (n, candidates, its size)
        appeal = sum(
            ops.matmul(aspect, taste[..., None])[..., 0] for aspect, taste in zip(aspects, tastes, strict=True)
        )
        learned = ops.concatenate([appeal, elsewhere], axis=1) / 4  # scaled so that one update changes little
        return ops.cast(question.prior, "float32") + ops.cast(learned, "float32")

    def call(self, inputs: Any, training: bool = False) -> Any:
        """Strips with a question and its answer at every step, to the (strips, steps) cross-entropies."""
        steps, question, answers = inputs
        state, *flat = (ops.reshape(values, (-1, *values.shape[2:])) for values in (self.read(*steps), *question))
        logits = self.logits(state, Question(*flat), training)
        losses = ops.sparse_categorical_crossentropy(ops.reshape(answers, (-1,)), logits, from_logits=True)
        return ops.reshape(losses, ops.shape(answers))


class Journey(Predictor[JourneySettings], Translator[JourneySettings]):
    Settings = JourneySettings

    def _build(self, counts: Counts, columns: Ints) -> None:
        self.inputs = Inputs(self.domain, counts, columns, self.settings.without)
        zero = np.zeros(1, np.int32)
        traces = Traces.from_rows(zero, zero, zero + NOWHERE, zero, zero, zero)
        example = Strips(traces, zero, self.inputs, self.settings.context).batch(zero)[0]
        with runtime.building(self.settings.seed):
            self.network = Network(self.domain, self.settings, Question(*example[1]).features.shape[-2])
            self.network(example)
        self._read = runtime.compiled(self.network.read)
        self._chances = runtime.compiled(lambda state, question: ops.softmax(self.network.logits(state, question)))

    def fit(self, traces: Traces, run: Run) -> None:
        settings, taught = self.settings, traces.where(traces.split == TRAIN)
        fold, columns = journey_counts.folds(taught), journey_counts.group_columns(taught, self.domain)
        tables = journey_counts.count(taught, fold, columns, self.domain, min(settings.candidates, self.domain.size))
        self._build(tables[0], columns)
        self.network.places.assign(0.3 * map_vectors(self.domain, settings.embedding, settings.seed))

        inputs = Inputs(self.domain, journey_counts.stack(tables), columns, settings.without)
        strips = Strips(taught, fold, inputs, settings.context)
        del tables
        self.guided = len(strips) > strips.plain  # or else groups met too seldom to learn what a source window tells
        last = traces.examples(1, VALIDATION)
        last = last[np.arange(len(last)) // 16 % (1 + len(last) // _VALIDATION) == 0]  # neighbours share LSTM passes
        validate, examples = validation(self, traces, last), len(strips) * strips.width
        lessons = Lessons(len(strips), strips.batch, validate, examples, strips.width, _EFFORT)
        train(self.network, lessons, settings, run)

    def probabilities(self, queries: Queries) -> Floats:
        if len(queries) > _QUESTIONS:
            return np.concatenate([self.probabilities(queries[some]) for some in batches(len(queries), _QUESTIONS)])
        if not len(queries):
            return np.empty((0, self.domain.size), np.float32)
        traces, last = queries.traces, queries.last
        question = self._ask(traces, last, queries.ahead, np.full((len(last), 1), NOWHERE))
        chances = self._chances(self._states(traces, last), question)
        return self.inputs.elsewhere(question.here, queries.ahead, question.candidates, chances)

    def translate(self, sources: Sources) -> tuple[Ints, Floats]:
        """The likeliest location at each step, over all paths."""
        shape = len(sources), sources.horizon
        path, chance = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for some in batches(len(sources), max(1, _QUESTIONS // sources.horizon)):
            windows, each = sources[some], np.arange(some.stop - some.start)
            group, split = np.full(len(each), sources.to_group), np.full(len(each), TEST)
            starts = Traces.from_rows(each, each, group, windows.step, windows.locations[:, 0], split)
            last, ahead = np.repeat(each, sources.horizon), np.tile(np.arange(1, sources.horizon + 1), len(each))
            guide = windows.locations[last] if self.guided else np.full((len(last), 1), NOWHERE)
            question = self._ask(starts, last, ahead, guide)
            chances = self._chances(self._states(starts, last), question)[:, :-1]
            path[some] = question.candidates[np.arange(len(last)), chances.argmax(axis=1)].reshape(len(each), -1)
            chance[some] = chances.max(axis=1).reshape(len(each), -1)
        return path, chance

    def _ask(self, traces: Traces, last: Ints, ahead: Ints, guide: Ints) -> Question:
        everybody = np.zeros(len(last), np.int64)
        return self.inputs.question(traces, Asked(last, ahead, traces.group[traces.trip(last)], everybody, guide))

    def _states(self, traces: Traces, last: Ints) -> Floats:
        """(n, units) the LSTM after each row. It starts at a fixed row of the trip, over half the context back, so
        that nearby questions share one pass, and a state does not depend on what else is asked."""
        width, start = self.settings.context, traces.offsets[traces.trip(last)]
        first = start + np.maximum((last - start) // (width // 2) - 1, 0) * (width // 2)
        firsts, strip = np.unique(first, return_inverse=True)
        ends = firsts.copy()
        np.maximum.at(ends, strip, last)
        rows = np.minimum(firsts[:, None] + np.arange(width), ends[:, None])
        states: Floats = self._read(*self.inputs.steps(traces, rows))[strip, last - first]
        return states

    def state(self) -> State:
        tables = self.inputs.counts._asdict() | {"columns": self.inputs.columns, "guided": np.array([self.guided])}
        return tables | weights(self.network)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._build(Counts(*(state[name] for name in Counts._fields)), state["columns"])
        self.guided = bool(state["guided"][0])
        load_weights(self.network, state)

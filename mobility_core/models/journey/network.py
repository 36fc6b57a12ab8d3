"""`journey`'s network: a committee, whose members learn apart from the same batches and vote with their logits."""

from typing import Any

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.models.journey.features import Part, Question
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import map_vectors
from mobility_core.models.networks.training import Training
from mobility_core.traces.domain import Domain


class JourneySettings(Training):
    members: int | None = Field(None, ge=1)  # networks that vote. None: several on little data, and else one
    candidates: int = Field(32, ge=1)  # locations that the network weighs for each question
    context: int = Field(16, ge=2)  # the most steps that the LSTM reads
    embedding: int = Field(16, ge=1)
    units: int = Field(64, ge=1)  # of the LSTM
    hidden: int = Field(32, ge=1)  # units for each candidate
    dropout: float = Field(0.1, ge=0, lt=1)
    without: tuple[Part, ...] = ()  # inputs to leave out, to see what they add


class Member(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, domain: Domain, settings: JourneySettings, features: int, seed: int) -> None:
        super().__init__()
        dense, self.sizes = keras.layers.Dense, [settings.hidden, features, settings.embedding]
        self.places = self.add_weight(shape=(domain.size, settings.embedding), initializer="zeros", autocast=False)
        self.places.assign(0.3 * map_vectors(domain, settings.embedding, seed))
        self.groups = keras.layers.Embedding(len(domain.groups) + 1, 8, keras.initializers.RandomNormal(stddev=0.3))
        self.lstm = runtime.lstm(settings.units, return_sequences=True)
        self.situation = dense(2 * settings.units, "relu")
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.mood, self.view = dense(settings.hidden), dense(settings.hidden, use_bias=False)
        self.taste = dense(sum(self.sizes) + 1, kernel_initializer="zeros")  # so that training starts from the prior
        self.built = True

    def place(self, locations: Any) -> Any:
        # The product makes the gradient dense, which the optimizer handles faster than many repeated slices.
        # On several devices, Keras first traces the network with floats for all its inputs.
        return ops.cast(ops.take(self.places * 1.0, ops.cast(locations, "int32"), axis=0), self.compute_dtype)

    def read(self, locations: Any, reached: Any) -> Any:
        """(strips, steps, places) and (strips, steps, features) to (strips, steps, units)."""
        places = ops.unstack(self.place(locations), axis=2)
        return self.lstm(ops.concatenate([*places, ops.cast(reached, self.compute_dtype)], axis=-1))

    def logits(self, state: Any, question: Question, training: bool) -> Any:
        """(n, units) to (n, candidates + 1). The last stands for all other locations."""
        facts, features, has_past = (
            ops.cast(values, self.compute_dtype) for values in (question.facts, question.features, question.has_past)
        )
        places = ops.unstack(self.place(question.places), axis=1)
        known = [state * has_past[:, None], *places, self.groups(question.group), facts]
        situation = self.dropout(self.situation(ops.concatenate(known, axis=1)), training=training)  # (n, 2 units)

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


class Network(keras.Model):  # type: ignore[misc]
    def __init__(self, domain: Domain, settings: JourneySettings, features: int, members: int) -> None:
        super().__init__()
        self.members = [Member(domain, settings, features, settings.seed + number) for number in range(members)]

    def read(self, locations: Any, reached: Any) -> Any:
        """(strips, steps, members, units)."""
        return ops.stack([member.read(locations, reached) for member in self.members], axis=2)

    def _votes(self, states: Any, question: Question, training: bool = False) -> list[Any]:
        each = zip(self.members, ops.unstack(states, axis=1), strict=True)
        return [member.logits(state, question, training) for member, state in each]

    def chances(self, states: Any, question: Question) -> Any:
        """(n, members, units) to (n, candidates + 1)."""
        return ops.softmax(sum(self._votes(states, question)) / len(self.members))

    def call(self, inputs: Any, training: bool = False) -> Any:
        """Strips with a question and its answer at every step, to the (strips, steps) cross-entropies."""
        steps, question, answers = inputs
        states, *flat = (ops.reshape(values, (-1, *values.shape[2:])) for values in (self.read(*steps), *question))
        losses = sum(
            ops.sparse_categorical_crossentropy(ops.reshape(answers, (-1,)), logits, from_logits=True)
            for logits in self._votes(states, Question(*flat), training)
        )
        return ops.reshape(losses, ops.shape(answers)) / len(self.members)

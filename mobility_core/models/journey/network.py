"""The network: an ensemble whose members learn apart from the same batches, and whose logits are averaged.

A member encodes a question as a *context* vector. A candidate's score is the dot product of what describes the
candidate with weights that are made from the context. The score is added to the candidate's prior logit.

The LSTM reads *strips*: runs of consecutive rows of the traces, as many as the setting `context` says.
"""

from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from mobility_core.arrays import Ints
from mobility_core.models.journey.features.of_candidates import CANDIDATE_FEATURES
from mobility_core.models.journey.inputs import QuestionInputs, StepInputs
from mobility_core.models.journey.settings import JourneySettings
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import map_vectors
from mobility_core.traces.domain import Domain

Tensor: TypeAlias = Any

_GROUP_EMBEDDING = 8  # dimensions of a group
_EMBEDDING_SCALE = 0.3  # the standard deviation of both kinds of embedding before training


class Architecture(NamedTuple):
    """What the weights depend on beside the settings. It is saved with them."""

    members: int
    score_scale: float = 0.5  # of the learned scores, so that one update moves the logits little
    knows_moments: bool = True  # whether the network has weights for the MOMENT_FEATURES
    hides_rare_moves: bool = True  # whether a candidate's embedding counts only where the move there is common


class TrainingInputs(NamedTuple):
    """Strips of rows, with a question and its answer at every row."""

    steps: StepInputs
    questions: QuestionInputs  # each array with (strips, steps) in place of n
    answers: Ints  # (strips, steps) an index into the k candidates, or k for any other location


class CandidateRanker(keras.layers.Layer):  # type: ignore[misc]
    """One member of the ensemble. Weights are saved in the order in which they are made here."""

    def __init__(
        self, domain: Domain, settings: JourneySettings, architecture: Architecture, dropout: float, seed: int
    ) -> None:
        super().__init__()
        self.score_scale = architecture.score_scale
        self.hides_rare_moves = architecture.hides_rare_moves
        self.location_embeddings = self.add_weight(
            shape=(domain.size, settings.embedding), initializer="zeros", autocast=False
        )
        self.location_embeddings.assign(_EMBEDDING_SCALE * map_vectors(domain, settings.embedding, seed))
        self.group_embedding = keras.layers.Embedding(
            len(domain.groups) + 1, _GROUP_EMBEDDING, keras.initializers.RandomNormal(stddev=_EMBEDDING_SCALE)
        )
        self.lstm = runtime.lstm(settings.units, return_sequences=True)
        self.context_layer = keras.layers.Dense(2 * settings.units, activation="relu")
        self.dropout = keras.layers.Dropout(dropout)
        self.context_projection = keras.layers.Dense(settings.hidden)
        self.feature_projection = keras.layers.Dense(settings.hidden, use_bias=False)

        # The head gives weights for a candidate's hidden units, features and embedding, and then one score for all
        # other locations. It starts at zero, so that training starts from the prior.
        weight_sizes = [settings.hidden, len(CANDIDATE_FEATURES), settings.embedding]
        self.head = keras.layers.Dense(sum(weight_sizes) + 1, kernel_initializer="zeros")
        self.head_splits = np.cumsum(weight_sizes).tolist()
        self.built = True

    def states(self, steps: StepInputs) -> Tensor:
        """(strips, steps, units) the LSTM's state after each row."""
        embeddings = ops.unstack(self._embed(steps.locations), axis=2)  # each (strips, steps, embedding)
        return self.lstm(ops.concatenate([*embeddings, self._cast(steps.features)], axis=-1))

    def logits(self, state: Tensor, questions: QuestionInputs, training: bool) -> Tensor:
        """(n, k + 1) from (n, units) states. The last logit stands for all other locations."""
        context = self._context(state, questions, training)  # (n, 2 * units)
        features = ops.transpose(self._cast(questions.candidate_features), (0, 2, 1))  # (n, k, features)
        hidden = ops.relu(self._project(features) + self.context_projection(context)[:, None])  # (n, k, hidden)
        embeddings = self._embed(questions.candidates)  # (n, k, embedding)

        head = self.head(context)
        hidden_weights, feature_weights, embedding_weights, outside_score = ops.split(head, self.head_splits, axis=1)
        by_identity = _dot(embeddings, embedding_weights)
        if self.hides_rare_moves:  # so that the embeddings can neither learn nor tell where a few users went
            by_identity *= self._cast(questions.is_common_move)
        scores = _dot(hidden, hidden_weights) + _dot(features, feature_weights) + by_identity
        correction = self.score_scale * ops.concatenate([scores, outside_score], axis=1)
        return ops.cast(questions.prior_logits, "float32") + ops.cast(correction, "float32")

    def _context(self, state: Tensor, questions: QuestionInputs, training: bool) -> Tensor:
        visible_state = state * self._cast(questions.uses_state)[:, None]
        embeddings = ops.unstack(self._embed(questions.locations), axis=1)  # each (n, embedding)
        group = self.group_embedding(questions.group)
        inputs = ops.concatenate([visible_state, *embeddings, group, self._cast(questions.features)], axis=1)
        return self.dropout(self.context_layer(inputs), training=training)

    def _project(self, features: Tensor) -> Tensor:
        """(n, k, features) to (n, k, hidden), as one product of two matrices."""
        _, k, width = features.shape
        projected = self.feature_projection(ops.reshape(features, (-1, width)))
        return ops.reshape(projected, (-1, k, self.feature_projection.units))

    def _embed(self, locations: Tensor) -> Tensor:
        # The product makes the gradient dense, which the optimizer handles faster than many repeated slices.
        embeddings = self.location_embeddings * 1.0
        # On several devices, Keras first traces the network with floats for all its inputs.
        indices = ops.cast(locations, "int32")
        return self._cast(ops.take(embeddings, indices, axis=0))

    def _cast(self, values: Tensor) -> Tensor:
        """To the layer's own precision, which is float16 on a GPU."""
        return ops.cast(values, self.compute_dtype)


class JourneyNetwork(keras.Model):  # type: ignore[misc]
    def __init__(self, domain: Domain, settings: JourneySettings, architecture: Architecture, dropout: float) -> None:
        super().__init__()
        self.members = [
            CandidateRanker(domain, settings, architecture, dropout, settings.seed + number)
            for number in range(architecture.members)
        ]

    def states(self, steps: StepInputs) -> Tensor:
        """(strips, steps, members, units) every member's state after each row."""
        return ops.stack([member.states(steps) for member in self.members], axis=2)

    def probabilities(self, states: Tensor, questions: QuestionInputs) -> Tensor:
        """(n, k + 1) from (n, members, units) states. The last is that of all other locations together."""
        logits = self._logits_by_member(states, questions, training=False)
        return ops.softmax(sum(logits) / len(logits))

    def call(self, inputs: TrainingInputs, training: bool = False) -> Tensor:
        """(strips, steps) the cross-entropy of each answer, as a mean over the members."""
        states = _merge_strips(self.states(inputs.steps))
        questions = QuestionInputs._make(_merge_strips(values) for values in inputs.questions)
        answers = _merge_strips(inputs.answers)
        losses = [
            ops.sparse_categorical_crossentropy(answers, logits, from_logits=True)
            for logits in self._logits_by_member(states, questions, training)
        ]
        return ops.reshape(sum(losses) / len(losses), ops.shape(inputs.answers))

    def _logits_by_member(self, states: Tensor, questions: QuestionInputs, training: bool) -> list[Tensor]:
        state_by_member = zip(self.members, ops.unstack(states, axis=1), strict=True)
        return [member.logits(state, questions, training) for member, state in state_by_member]


def _dot(vectors: Tensor, weights: Tensor) -> Tensor:
    """(n, k, size) and (n, size) to (n, k)."""
    return ops.squeeze(ops.matmul(vectors, weights[..., None]), axis=-1)


def _merge_strips(values: Tensor) -> Tensor:
    """(strips, steps, ...) to (strips * steps, ...)."""
    _strips, _steps, *other_axes = values.shape
    return ops.reshape(values, (-1, *other_axes))

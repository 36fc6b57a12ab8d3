"""The first and last layers of a network over locations: vectors that follow the map, and a sampled softmax."""

import keras
import numpy as np
from keras import ops

from mobility_core.arrays import Floats
from mobility_core.models.networks.runtime import Tensor
from mobility_core.places.geometry import distance_km
from mobility_core.traces.domain import Domain

_MIN_EXTENT_KM = 1e-3  # for an area whose locations all coincide
_FINEST_WAVE_POWER = 0.75  # n locations lie about extent / n**0.5 apart, and the finest wave is well under that
_EMBEDDING_SCALE = 0.3  # the standard deviation of an embedding before training
_KERNEL_NORM = 2  # the length of a location's vector in the softmax before training
_SAMPLING_POWER = 0.75  # flattens popularity, as word2vec does, so that rare locations are drawn too
_MASKED_LOGIT = -1e4  # leaves a location no probability


def map_vectors(domain: Domain, width: int, seed: int) -> Floats:
    """(locations, width) random waves over the map, of variance one, so that nearby locations get similar vectors.

    These are random Fourier features, at scales from well under the gap between locations to the size of the area.
    """
    random = np.random.default_rng(seed)
    busiest = domain.points[0]  # locations are numbered from the busiest on
    extent_km = max(float(np.median(distance_km(domain.points, busiest))), _MIN_EXTENT_KM)
    finest_km = extent_km / domain.size**_FINEST_WAVE_POWER
    scales_km = np.geomspace(finest_km, extent_km, width)

    frequencies = random.normal(size=(3, width)) / scales_km  # a direction in space for each wave
    phases = random.uniform(0, 2 * np.pi, width)
    waves: Floats = np.sqrt(2) * np.cos((domain.points - busiest) @ frequencies + phases)
    return waves.astype(np.float32)


def initial_embedding(domain: Domain, width: int, seed: int) -> Floats:
    """(locations, width) the weights of an embedding before training."""
    return _EMBEDDING_SCALE * map_vectors(domain, width, seed)


class LocationSoftmax(keras.layers.Layer):  # type: ignore[misc]
    """A softmax over all locations. Called with vectors and answers, it gives the cross-entropy of each.

    Where there are over twice as many locations as `samples`, a call estimates the softmax's denominator from that
    many. They are drawn anew for each batch, with a preference for popular ones, and are weighted by the inverse of
    their chance. `logits` is always exact.
    """

    def __init__(self, locations: int, width: int, samples: int | None, seed: int) -> None:
        super().__init__(dtype="float32")
        self.locations = locations
        self.width = width
        self.samples = samples if samples and locations > 2 * samples else None
        self.kernel = self.add_weight(shape=(locations, width), initializer="glorot_uniform")
        self.bias = self.add_weight(shape=(locations,), initializer="zeros")
        self.chance = self.add_weight(shape=(locations,), initializer="ones", trainable=False)  # of being drawn
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def start_from(self, domain: Domain, popularity: Floats) -> None:
        """Before training: treat neighbours alike, and favour each location by its (locations,) share of the visits."""
        self.kernel.assign(_KERNEL_NORM / np.sqrt(self.width) * map_vectors(domain, self.width, self.seed))
        self.bias.assign(np.log(popularity * self.locations))
        if self.samples:
            flattened = popularity.astype(np.float64) ** _SAMPLING_POWER
            self.chance.assign(inclusion_probabilities(flattened, self.samples))

    def logits(self, vectors: Tensor) -> Tensor:
        """(n, width) to (n, locations)."""
        return ops.einsum("nd,ld->nl", ops.cast(vectors, "float32"), self.kernel) + self.bias

    def call(self, vectors: Tensor, answers: Tensor) -> Tensor:
        """(batch, steps, width) vectors and (batch, steps) answers to (batch, steps) losses."""
        flat_vectors = ops.reshape(vectors, (-1, self.width))
        flat_answers = ops.reshape(answers, (-1,))
        if self.samples:
            losses = self._sampled_losses(flat_vectors, flat_answers)
        else:
            losses = ops.sparse_categorical_crossentropy(flat_answers, self.logits(flat_vectors), from_logits=True)
        return ops.reshape(losses, ops.shape(answers))

    def compute_output_spec(self, vectors: Tensor, answers: Tensor) -> Tensor:
        return keras.KerasTensor(answers.shape, "float32")

    def _sampled_losses(self, vectors: Tensor, answers: Tensor) -> Tensor:
        """(n,) the cross-entropy of each answer against the drawn locations alone."""
        drawn = self._draw()  # (samples,)
        drawn_bias = ops.take(self.bias, drawn) - ops.log(ops.take(self.chance, drawn))
        drawn_logits = ops.einsum("nd,sd->ns", vectors, ops.take(self.kernel, drawn, axis=0))  # (n, samples)
        is_answer = answers[:, None] == drawn  # which must not count twice
        drawn_logits += ops.where(is_answer, _MASKED_LOGIT, drawn_bias)

        answer_kernel = ops.take(self.kernel, answers, axis=0)  # (n, width)
        answer_logit = ops.sum(vectors * answer_kernel, axis=1) + ops.take(self.bias, answers)  # (n,)

        logits = ops.concatenate([answer_logit[:, None], drawn_logits], axis=1)  # (n, 1 + samples)
        answer_column = ops.zeros_like(answers)
        return ops.sparse_categorical_crossentropy(answer_column, logits, from_logits=True)

    def _draw(self) -> Tensor:
        """(samples,) locations, each with exactly its chance and at most once.

        This is systematic sampling: the chances lie end to end, and are hit by marks that are one apart.
        """
        marks = ops.arange(self.samples, dtype="float32") + keras.random.uniform((), seed=self.seed_generator)
        hit = ops.searchsorted(ops.cumsum(self.chance), marks)
        return ops.minimum(hit, self.locations - 1)  # rounding may put the last mark past the end


def inclusion_probabilities(weights: Floats, samples: int) -> Floats:
    """Chances that add up to `samples` and are in proportion to the weights, except that none is above one.

    The heaviest few are drawn for certain, and the others share the remaining samples. As few as possible are certain.
    """
    rising = np.sort(weights)
    falling = rising[::-1]
    weight_from = np.cumsum(rising)[::-1]  # the total of falling[k:] for each k

    certain = np.arange(samples)  # each number of certain draws that there might be
    scales = (samples - certain) / weight_from[certain]
    heaviest_other_fits = scales * falling[certain] <= 1
    fewest_certain = np.argmax(heaviest_other_fits)
    chances: Floats = np.minimum(1, weights * scales[fewest_certain])
    return chances

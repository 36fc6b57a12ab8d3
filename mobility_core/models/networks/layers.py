"""The first and last layers of a network over locations."""

from typing import Any

import keras
import numpy as np
from keras import ops

from mobility_core.arrays import Floats
from mobility_core.places.geometry import distance_km
from mobility_core.traces.domain import Domain


def map_vectors(domain: Domain, width: int, seed: int) -> Floats:
    """(locations, width) random waves over the map, so that nearby locations start with similar vectors.

    Wavelengths run from well under the usual gap between locations to the width of the area.
    """
    random = np.random.default_rng(seed)
    extent = max(float(np.median(distance_km(domain.points, domain.points[0]))), 1e-3)
    scales = np.geomspace(extent / domain.size**0.75, extent, width)
    phases = (domain.points - domain.points[0]) @ (random.normal(size=(3, width)) / scales)
    waves: Floats = np.sqrt(2) * np.cos(phases + random.uniform(0, 2 * np.pi, width))
    return waves.astype(np.float32)


class LocationSoftmax(keras.layers.Layer):  # type: ignore[misc]
    """A softmax over all locations. Called with vectors and answers, it gives the cross-entropy of each.

    Among more than twice `samples` locations, training estimates the softmax's denominator from that many, drawn for
    each batch with a preference for popular ones and weighted by the inverse of their chance. `logits` is exact.
    """

    def __init__(self, locations: int, width: int, samples: int | None, seed: int) -> None:
        super().__init__(dtype="float32")
        self.samples = samples if samples and locations > 2 * samples else None
        self.kernel = self.add_weight(shape=(locations, width), initializer="glorot_uniform")
        self.bias = self.add_weight(shape=(locations,), initializer="zeros")
        self.chance = self.add_weight(shape=(locations,), initializer="ones", trainable=False)
        self.seed, self.seeds = seed, keras.random.SeedGenerator(seed)
        self.built = True

    def start_from(self, domain: Domain, popularity: Floats) -> None:
        """Before training: favour each location by its share of the visits, and treat neighbours alike."""
        width = self.kernel.shape[1]
        self.kernel.assign(2 / np.sqrt(width) * map_vectors(domain, width, self.seed))
        self.bias.assign(np.log(popularity * len(popularity)))
        if self.samples:
            self.chance.assign(_chances(popularity.astype(np.float64) ** 0.75, self.samples))

    def logits(self, vectors: Any) -> Any:
        """(n, width) to (n, locations)."""
        return ops.einsum("nd,ld->nl", ops.cast(vectors, "float32"), self.kernel) + self.bias

    def call(self, vectors: Any, answers: Any) -> Any:
        """(batch, steps, width) and (batch, steps) to (batch, steps)."""
        flat, right = ops.reshape(vectors, (-1, vectors.shape[-1])), ops.reshape(answers, (-1,))
        if self.samples:
            losses = self._sampled(flat, right)
        else:
            losses = ops.sparse_categorical_crossentropy(right, self.logits(flat), from_logits=True)
        return ops.reshape(losses, ops.shape(answers))

    def _sampled(self, vectors: Any, answers: Any) -> Any:
        # Evenly spaced points on the chances laid end to end draw each location with exactly its chance, at most once.
        marks = ops.arange(self.samples, dtype="float32") + keras.random.uniform((), seed=self.seeds)
        drawn = ops.minimum(ops.searchsorted(ops.cumsum(self.chance), marks), self.chance.shape[0] - 1)
        offset = ops.take(self.bias, drawn) - ops.log(ops.take(self.chance, drawn))
        rivals = ops.einsum("nd,sd->ns", vectors, ops.take(self.kernel, drawn, axis=0))  # (n, samples)
        rivals += ops.where(answers[:, None] == drawn, -1e4, offset)
        own = ops.sum(vectors * ops.take(self.kernel, answers, axis=0), axis=1) + ops.take(self.bias, answers)
        logits = ops.concatenate([own[:, None], rivals], axis=1)
        return ops.sparse_categorical_crossentropy(ops.zeros_like(answers), logits, from_logits=True)

    def compute_output_spec(self, vectors: Any, answers: Any) -> Any:
        return keras.KerasTensor(answers.shape, "float32")


def _chances(weights: Floats, total: int) -> Floats:
    """Chances in proportion to the weights, except that none is above one, which add up to `total`."""
    falling = np.sort(weights)[::-1]
    scales = (total - np.arange(total)) / np.cumsum(falling[::-1])[::-1][:total]  # if that many are certain
    chances: Floats = np.minimum(1, weights * scales[np.argmax(scales * falling[:total] <= 1)])
    return chances

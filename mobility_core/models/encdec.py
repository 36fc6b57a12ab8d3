"""`encdec`: an LSTM reads the source, and its state starts another that writes the target (Crivellari and Beinat,
Trace2trace, 2020)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import keras
import numpy as np
from keras import ops
from pydantic import Field, model_validator

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models import runtime
from mobility_core.models.base import Run
from mobility_core.models.layers import LocationSoftmax, map_vectors
from mobility_core.models.paired import Corpus, PairTranslator
from mobility_core.models.paths import distinct
from mobility_core.models.training import Lessons, Training, load_weights, train, weights
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.traces import Sources

PAPER = {"embedding": 150, "units": 4000, "learning_rate": 0.001, "decoding": "greedy"}

_BATCH_CELLS = 2**21  # probabilities or states held at once
_MAX_VALIDATION = 5_000  # pairs


class EncdecSettings(Training):
    preset: Literal["paper"] | None = None  # sets the keys of PAPER, whatever they say beside it
    embedding: int = Field(64, ge=1)
    units: int = Field(64, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    softmax_samples: int | None = Field(256, ge=1)  # None: the full softmax in training too
    decoding: Literal["best", "greedy", "marginal"] = "best"  # best: whichever does better on the validation pairs
    beams: int = Field(8, ge=1, le=256)  # the paths that `marginal` follows

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return {**values, **PAPER} if isinstance(values, Mapping) and values.get("preset") == "paper" else values


class EncoderDecoder(PairTranslator[EncdecSettings]):
    Settings = EncdecSettings

    def _build(self, horizon: int) -> None:
        """The weights are the same for every horizon."""
        settings, size = self.settings, self.domain.size
        with runtime.building(settings.seed):
            self.embeddings = [keras.layers.Embedding(size, settings.embedding) for _ in ("source", "target")]
            self.encoder = runtime.lstm(settings.units, return_state=True)
            self.decoder = runtime.lstm(settings.units, return_sequences=True)
            self.softmax = LocationSoftmax(size, settings.units, settings.softmax_samples, settings.seed)

            source, target = (keras.Input((1 + horizon,), dtype="int32") for _ in range(2))  # each with its start
            states = keras.layers.Dropout(settings.dropout)(self._follow(source, target))
            self.network = keras.Model([source, target], self.softmax(states, target[:, 1:]))  # (batch, horizon)
        self._forced = runtime.compiled(self._force)
        self._decoders: dict[int, Callable[[Ints], Any]] = {}

    def _encode(self, source: Any) -> list[Any]:
        """Two of (batch, units)."""
        return list(self.encoder(self.embeddings[0](source))[1:])

    def _follow(self, source: Any, target: Any) -> Any:
        """(batch, horizon, units) the decoder's outputs when it is fed the true previous location."""
        return self.decoder(self.embeddings[1](target[:, :-1]), initial_state=self._encode(source))

    def _force(self, source: Any, target: Any) -> tuple[Any, Any]:
        logits = self.softmax.logits(ops.reshape(self._follow(source, target), (-1, self.settings.units)))
        losses = ops.sparse_categorical_crossentropy(ops.reshape(target[:, 1:], (-1,)), logits, from_logits=True)
        return ops.argmax(logits, axis=1), losses

    def _decode(self, beams: int, source: Any) -> tuple[Any, Any]:
        """Each step's likeliest location over all the beams, and its probability. With one beam, this is greedy.

        The beams go on to the likeliest locations. Those that reach the same one merge: they pool their probability,
        and take the mean of their states.
        """
        units, size = self.settings.units, self.domain.size
        location, state = source[:, :1], self._encode(source)  # (batch, beams) and two of (batch * beams, units)
        weight, answers = ops.ones_like(location, dtype="float32"), []
        for _ in range(source.shape[1] - 1):
            width = location.shape[1]
            output, state = self.decoder.cell(self.embeddings[1](ops.reshape(location, (-1,))), state)
            after = ops.reshape(ops.softmax(self.softmax.logits(output)), (-1, width, size))
            chance, location = ops.top_k(ops.matmul(weight[:, None], after)[:, 0], beams)  # (batch, beams)
            answers.append((location[:, 0], chance[:, 0]))

            joint = weight[:, :, None] * ops.take_along_axis(after, ops.repeat(location[:, None], width, 1), axis=2)
            parents = ops.cast(joint / (chance[:, None] + 1e-30), output.dtype)  # (batch, beams before, beams)
            merged = (ops.einsum("npb,npu->nbu", parents, ops.reshape(part, (-1, width, units))) for part in state)
            state = [ops.reshape(part, (-1, units)) for part in merged]
            weight = chance / ops.sum(chance, axis=1, keepdims=True)
        locations, chances = zip(*answers, strict=True)
        return ops.stack(list(locations), axis=1), ops.stack(list(chances), axis=1)

    def fit(self, corpus: Corpus, run: Run) -> None:
        settings, pairs = self.settings, corpus.train
        horizon, checks = pairs.sources.horizon, corpus.validation[:: 1 + len(corpus.validation) // _MAX_VALIDATION]
        self._build(horizon)
        self._start_near(pairs)

        def batch(items: Ints) -> tuple[Any, Floats]:
            return (pairs.source[items], pairs.target[items]), np.ones((len(items), horizon), np.float32)

        def validate() -> dict[str, float]:
            return {"val_loss": float(self.fed_the_truth(checks)[1].mean())}

        lessons = Lessons(len(pairs), batch, validate, len(pairs) * horizon, horizon, effort=1500)
        train(self.network, lessons, settings, run)

        beams, decoding = {"marginal": min(settings.beams, self.domain.size), "greedy": 1}, str(settings.decoding)
        if decoding == "best":
            hits = {name: self.decode(checks.source, n)[0] == checks.target[:, 1:] for name, n in beams.items()}
            decoding = max(hits, key=lambda name: hits[name].sum())
            run.facts |= {f"val_accuracy_{name}": round(float(hit.mean()), 6) for name, hit in hits.items()}
        run.facts["decoding"] = decoding
        self.learned = weights(self.network) | {
            "known": self.starts_of(pairs.source),
            "beams": np.array(beams[decoding]),
        }

    def _start_near(self, pairs: Pairs) -> None:
        """Before training: give neighbours similar vectors, and have the decoder favour the location that it reads."""
        settings, units = self.settings, self.settings.units
        vectors = 0.3 * map_vectors(self.domain, settings.embedding, settings.seed)
        for embedding in self.embeddings:
            embedding.set_weights([vectors])
        visits = np.bincount(pairs.target.ravel(), minlength=self.domain.size) + 1
        self.softmax.start_from(self.domain, visits / visits.sum())
        kernel, *others = self.decoder.get_weights()
        wanted = map_vectors(self.domain, units, settings.seed)
        ridge = vectors.T @ vectors + 1e-3 * len(vectors) * np.eye(settings.embedding)
        kernel[:, 2 * units : 3 * units] = np.linalg.solve(ridge, vectors.T @ wanted)  # the cell's input
        self.decoder.set_weights([kernel, *others])

    def translate(self, sources: Sources) -> tuple[Ints, Floats]:
        return self.decode(sources.locations, int(self.learned["beams"]))

    def decode(self, windows: Ints, beams: int) -> tuple[Ints, Floats]:
        """`translate` for (n, 1 + horizon) windows, with this many beams."""
        windows, index = distinct(windows.astype(np.int32))
        decoder = self._decoders.setdefault(beams, runtime.compiled(partial(self._decode, beams)))
        locations, chances = np.empty_like(windows[:, 1:]), np.empty(windows[:, 1:].shape, np.float32)
        for batch in batches(len(windows), self._batch_size(beams)):
            locations[batch], chances[batch] = decoder(windows[batch])
        return locations[index], np.minimum(chances[index], 1)

    def fed_the_truth(self, pairs: Pairs) -> tuple[Ints, Floats]:
        """(pairs, horizon) the likeliest locations and the losses when the decoder reads the true previous location.

        This sees the answers, so it is no translation.
        """
        horizon = pairs.sources.horizon
        parts = [self._forced(pairs.source[b], pairs.target[b]) for b in batches(len(pairs), self._batch_size(horizon))]
        locations, losses = (np.concatenate(part).reshape(-1, horizon) for part in zip(*parts, strict=True))
        return locations, losses

    def _batch_size(self, vectors: int) -> int:
        """Of windows that each need this many vectors at once."""
        return max(8, _BATCH_CELLS // (vectors * max(self.domain.size, 4 * self.settings.units)))

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self._build(1)
        load_weights(self.network, state)

"""`encdec`: an LSTM reads the source, and its state starts another that writes the target (Crivellari and Beinat,
Trace2trace, 2020)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models.base import Run, Translations
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import LocationSoftmax, map_vectors
from mobility_core.models.networks.training import PaperNetwork, TrainingData, load_weights, train, weights
from mobility_core.models.paired import Corpus, PairTranslator
from mobility_core.models.paths import distinct_paths
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.traces import Sources

_BLOCK = 64  # locations
_BATCH_CELLS = 2**22  # probabilities or states held at once
_MAX_VALIDATION = 5_000  # pairs


class EncdecSettings(PaperNetwork):
    paper: ClassVar = {"embedding": 150, "units": 4000, "learning_rate": 0.001, "decoding": "greedy"}

    learning_rate: float = Field(0.02, gt=0)
    embedding: int = Field(64, ge=1)
    units: int = Field(64, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    softmax_samples: int | None = Field(256, ge=1)  # None: the full softmax in training too
    decoding: Literal["best", "greedy", "marginal"] = "best"  # best: as the validation pairs decide
    beams: int = Field(8, ge=1, le=256)  # the paths that `marginal` follows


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
        units, spare = self.settings.units, -self.domain.size % _BLOCK
        kernel = ops.pad(ops.transpose(self.softmax.kernel), [(0, 0), (0, spare)])
        bias, size = ops.pad(self.softmax.bias, [(0, spare)], constant_values=-1e9), self.domain.size + spare
        location, state = source[:, :1], self._encode(source)  # (batch, beams) and two of (batch * beams, units)
        weight, answers = ops.ones_like(location, dtype="float32"), []
        for _ in range(source.shape[1] - 1):
            width = location.shape[1]
            output, state = self.decoder.cell(self.embeddings[1](ops.reshape(location, (-1,))), state)
            after = ops.softmax(ops.matmul(ops.cast(output, "float32"), kernel) + bias)  # (batch * beams, size)
            overall = after if width == 1 else ops.matmul(weight[:, None], ops.reshape(after, (-1, width, size)))[:, 0]
            chance, location = _top(overall, beams)  # (batch, beams)
            answers.append((location[:, 0], chance[:, 0]))
            if beams > 1:
                shares = ops.reshape(_pick(after, ops.repeat(location, width, axis=0)), (-1, width, beams))
                parents = ops.cast(weight[..., None] * shares / (chance[:, None] + 1e-30), output.dtype)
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

        # The cost of an update hardly grows with the batch until it is large.
        size = settings.batch_size or int(np.clip(2 * np.sqrt(len(pairs)), 16, 512))
        lessons = TrainingData(len(pairs), batch, validate, len(pairs) * horizon, horizon, effort=3000)
        train(self.network, lessons, settings.model_copy(update={"batch_size": size}), run)

        run.facts["decoding"] = self._best_decoding(checks, run) if settings.decoding == "best" else settings.decoding
        beams = np.array(self._beams(run.facts["decoding"]))
        self.learned = weights(self.network) | {"known": self.starts_of(pairs.source), "beams": beams}

    def _beams(self, decoding: str) -> int:
        return 1 if decoding == "greedy" else min(self.settings.beams, self.domain.size)

    def _best_decoding(self, pairs: Pairs, run: Run) -> str:
        """`marginal` aims at each step's accuracy, so `greedy` has to beat it by two standard errors."""
        accuracy = {}
        for name in ("marginal", "greedy"):
            accuracy[name] = (self.decode(pairs.source, self._beams(name))[0] == pairs.target[:, 1:]).mean(axis=1)
            run.facts[f"val_accuracy_{name}"] = round(float(accuracy[name].mean()), 6)
        lead = accuracy["greedy"] - accuracy["marginal"]
        return "greedy" if lead.mean() > 2 * lead.std() / np.sqrt(len(lead)) else "marginal"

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

    def translate(self, sources: Sources) -> Translations:
        return self.decode(sources.locations, int(self.learned["beams"]))

    def decode(self, windows: Ints, beams: int) -> Translations:
        """`translate` for (n, 1 + horizon) windows, with this many beams."""
        windows, index = distinct_paths(windows.astype(np.int32))
        decoder = self._decoders.setdefault(beams, runtime.compiled(partial(self._decode, beams)))
        locations, chances = np.empty_like(windows[:, 1:]), np.empty(windows[:, 1:].shape, np.float32)
        for batch in batches(len(windows), self._batch_size(beams)):
            locations[batch], chances[batch] = decoder(windows[batch])
        return Translations(locations[index], np.minimum(chances[index], 1))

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


def _top(values: Any, k: int) -> tuple[Any, Any]:
    """`ops.top_k` of (n, blocks * _BLOCK) values, but faster: it reads only the `k` blocks with the top maxima."""
    count = values.shape[1] // _BLOCK
    blocks = ops.reshape(values, (-1, count, _BLOCK))
    chosen = ops.top_k(ops.max(blocks, axis=2), min(k, count))[1]
    best, index = ops.top_k(ops.reshape(_pick(blocks, chosen), (-1, min(k, count) * _BLOCK)), k)
    return best, _pick(chosen, index // _BLOCK) * _BLOCK + index % _BLOCK


def _pick(rows: Any, columns: Any) -> Any:
    """The (n, k) columns of each of (n, width, ...) rows."""
    first = ops.arange(ops.shape(columns)[0], dtype="int32")[:, None] * rows.shape[1]
    return ops.take(ops.reshape(rows, (-1, *rows.shape[2:])), first + columns, axis=0)

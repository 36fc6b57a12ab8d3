"""`encdec`: an LSTM reads the source window, and its state starts another LSTM that writes the target window.

The model is that of Crivellari and Beinat, Trace2trace, 2020.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import keras
import numpy as np
from keras import ops
from pydantic import Field

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models.base import Run, State, Translations
from mobility_core.models.networks import runtime
from mobility_core.models.networks.layers import LocationSoftmax, initial_embedding, map_vectors
from mobility_core.models.networks.runtime import Tensor
from mobility_core.models.networks.taught_moves import TaughtMoves
from mobility_core.models.networks.top_k import BLOCK, TopK, take_in_rows, top_k
from mobility_core.models.networks.training import Batch, PaperNetwork, TrainingData, load_weights, train, weights
from mobility_core.models.paired import Corpus, PairTranslator
from mobility_core.models.paths import after_start, distinct_paths
from mobility_core.models.prior import visit_shares
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.traces import Sources

_GATES = 4  # of an LSTM, in Keras's order: input, forget, cell and output
_RIDGE_PENALTY = 1e-3  # for each location, in the regression that gives the decoder its first weights

_EFFORT = 3000  # see `TrainingData.effort`
_MIN_TRAINING_BATCH = 16  # pairs, in the default batch
_MAX_TRAINING_BATCH = 512
_MAX_VALIDATION_PAIRS = 5_000  # enough to tell two rounds apart
_GREEDY_MARGIN = 2  # standard errors by which greedy decoding must win, since `marginal` aims at each step's accuracy

_BATCH_CELLS = 2**22  # probabilities or gates held at once outside training: 16 MB
_MIN_DECODING_BATCH = 8  # windows, however large the network is
_PADDING_LOGIT = -1e9  # leaves no probability to the columns that fill up the last block of locations
_EPSILON = 1e-30  # avoids dividing by a probability of zero


class EncdecSettings(PaperNetwork):
    paper: ClassVar = {"embedding": 150, "units": 4000, "learning_rate": 0.001, "decoding": "greedy"}

    learning_rate: float = Field(0.02, gt=0)
    embedding: int = Field(64, ge=1)
    units: int = Field(64, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    softmax_samples: int | None = Field(256, ge=1)  # None: the full softmax in training too
    decoding: Literal["best", "greedy", "marginal"] = "best"  # best: as the validation pairs decide
    beams: int = Field(8, ge=1, le=256)  # the paths that `marginal` follows


class TeacherForced(NamedTuple):
    """What the decoder makes of each step when it reads the true location before that step."""

    locations: Ints  # (pairs, horizon) the likeliest
    losses: Floats  # (pairs, horizon) the cross-entropy of the true location


class _DecoderBeams(NamedTuple):
    """Where the translation of each window may be after some steps."""

    location: Tensor  # (batch, beams)
    weight: Tensor  # (batch, beams) adding up to one
    state: list[Tensor]  # the decoder's hidden state and cell state, each (batch * beams, units)


class EncoderDecoder(PairTranslator[EncdecSettings]):
    Settings = EncdecSettings

    beams: int  # that `translate` follows. One is greedy decoding

    # The network

    def _build(self, horizon: int) -> None:
        """Make `network`, from pairs of windows to their losses. Its weights serve every other horizon too."""
        settings = self.settings
        with runtime.building(settings.seed):
            self.source_embedding = keras.layers.Embedding(self.domain.size, settings.embedding)
            self.target_embedding = keras.layers.Embedding(self.domain.size, settings.embedding)
            self.encoder = runtime.lstm(settings.units, return_state=True)
            self.decoder = runtime.lstm(settings.units, return_sequences=True)
            self.softmax = LocationSoftmax(self.domain.size, settings.units, settings.softmax_samples, settings.seed)

            source = keras.Input((1 + horizon,), dtype="int32")  # (batch, 1 + horizon)
            target = keras.Input((1 + horizon,), dtype="int32")  # (batch, 1 + horizon), with the same start
            outputs = self._decoder_outputs(source, target)  # (batch, horizon, units)
            outputs = keras.layers.Dropout(settings.dropout)(outputs)
            answers = keras.Input((horizon,), dtype="int32")  # (batch, horizon) the target's steps, or stand-ins
            losses = self.softmax(outputs, answers)  # (batch, horizon)
            self.network = keras.Model([source, target, answers], losses)
        self._compiled_teacher_forcing = runtime.compiled(self._teacher_forcing)
        self._compiled_searches: dict[int, Callable[[Ints], tuple[Ints, Floats]]] = {}  # by their number of beams

    def _encode(self, source: Tensor) -> list[Tensor]:
        """The encoder's last hidden state and cell state, each (batch, units)."""
        vectors = self.source_embedding(source)  # (batch, 1 + horizon, embedding)
        _, hidden, cell = self.encoder(vectors)
        return [hidden, cell]

    def _decoder_outputs(self, source: Tensor, target: Tensor) -> Tensor:
        """(batch, horizon, units) the decoder's output for each step, when it reads the true location before it."""
        previous = self.target_embedding(target[:, :-1])  # (batch, horizon, embedding)
        return self.decoder(previous, initial_state=self._encode(source))

    def _teacher_forcing(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest location and the exact loss of each step, both (batch * horizon,)."""
        outputs = ops.reshape(self._decoder_outputs(source, target), (-1, self.settings.units))
        logits = self.softmax.logits(outputs)  # (batch * horizon, locations)
        answers = ops.reshape(after_start(target), (-1,))
        losses = ops.sparse_categorical_crossentropy(answers, logits, from_logits=True)
        return ops.argmax(logits, axis=1), losses

    def _beam_search(self, beam_count: int, source: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's likeliest location over all the beams, and its probability, both (batch, horizon).

        There is one beam at the start. After each step, the new beams are at the likeliest locations.
        """
        # `top_k` needs whole blocks of locations.
        padding = -self.domain.size % BLOCK
        kernel = ops.pad(ops.transpose(self.softmax.kernel), [(0, 0), (0, padding)])  # (units, padded locations)
        bias = ops.pad(self.softmax.bias, [(0, padding)], constant_values=_PADDING_LOGIT)

        _, steps = source.shape
        start = source[:, :1]
        beams = _DecoderBeams(location=start, weight=ops.ones_like(start, dtype="float32"), state=self._encode(source))
        locations = []
        probabilities = []
        for _ in range(steps - 1):
            previous = self.target_embedding(ops.reshape(beams.location, (-1,)))  # (batch * beams, embedding)
            output, state = self.decoder.cell(previous, beams.state)  # (batch * beams, units)
            logits = ops.matmul(ops.cast(output, "float32"), kernel) + bias
            by_beam = ops.softmax(logits)  # (batch * beams, padded locations)

            likeliest = top_k(_mean_over_beams(by_beam, beams.weight), beam_count)  # (batch, beam count)
            # The answer for this step is the first of them.
            locations.append(likeliest.indices[:, 0])
            probabilities.append(likeliest.values[:, 0])

            if beam_count == 1:  # greedy decoding has nothing to merge
                beams = _DecoderBeams(location=likeliest.indices, weight=beams.weight, state=state)
            else:
                beams = _merge_beams(beams.weight, state, by_beam, likeliest)
        return ops.stack(locations, axis=1), ops.stack(probabilities, axis=1)

    # Training

    def fit(self, corpus: Corpus, run: Run) -> None:
        pairs = corpus.train
        stride = 1 + len(corpus.validation) // _MAX_VALIDATION_PAIRS
        validation_pairs = corpus.validation[::stride]

        horizon = pairs.sources.horizon
        shares = visit_shares(pairs.target.ravel(), pairs.partner.repeat(1 + horizon), self.domain)
        self._build(horizon)
        self._initialize(shares)
        batch_size = self.settings.batch_size or _default_batch_size(len(pairs))
        settings = self.settings.model_copy(update={"batch_size": batch_size})
        train(self.network, self._training_data(pairs, validation_pairs, shares), settings, run)

        decoding: str = settings.decoding
        if decoding == "best":
            decoding = self._best_decoding(validation_pairs, run)
        run.facts["decoding"] = decoding
        self.beams = self._beams_for(decoding)
        self.known = self.common_starts(pairs)

    def _initialize(self, shares: Floats) -> None:
        """Before training: give neighbours similar vectors, and have the decoder favour the location that it reads."""
        settings = self.settings
        embedding = initial_embedding(self.domain, settings.embedding, settings.seed)
        self.source_embedding.set_weights([embedding])
        self.target_embedding.set_weights([embedding])
        self.softmax.start_from(self.domain, shares)

        # Fit the decoder's cell gate to turn each location's embedding into that location's vector in the softmax.
        softmax_vectors = map_vectors(self.domain, settings.units, settings.seed)
        kernel, recurrent_kernel, bias = self.decoder.get_weights()
        input_gate, forget_gate, _, output_gate = np.hsplit(kernel, _GATES)  # each (embedding, units)
        cell_gate = _ridge_regression(embedding, softmax_vectors).astype(np.float32)
        kernel = np.hstack([input_gate, forget_gate, cell_gate, output_gate])
        self.decoder.set_weights([kernel, recurrent_kernel, bias])

    def _training_data(self, pairs: Pairs, validation_pairs: Pairs, shares: Floats) -> TrainingData:
        """An item is a pair, and each step of its target after the start is an example."""
        horizon = pairs.sources.horizon
        moves = TaughtMoves(
            origin=pairs.target[:, :-1].ravel(),
            destination=after_start(pairs.target).ravel(),
            user=pairs.partner.repeat(horizon),
            domain=self.domain,
            popularity=shares,
        )

        def batch(items: Ints) -> Batch:
            move = items[:, None] * horizon + np.arange(horizon)  # (batch, horizon)
            return (pairs.source[items], pairs.target[items], moves.answers(move)), moves.weight[move]

        def validate() -> dict[str, float]:
            return {"val_loss": float(self.teacher_forced(validation_pairs).losses.mean())}

        return TrainingData(
            count=len(pairs),
            batch=batch,
            validate=validate,
            examples=len(pairs) * horizon,
            per_item=horizon,
            effort=_EFFORT,
        )

    def _best_decoding(self, pairs: Pairs, run: Run) -> str:
        """`greedy` if it is clearly the more accurate on the pairs, and otherwise `marginal`."""
        accuracy = {}  # of each pair
        for decoding in ("marginal", "greedy"):
            translated = self.decode(pairs.source, self._beams_for(decoding))
            accuracy[decoding] = (translated.locations == after_start(pairs.target)).mean(axis=1)
            run.facts[f"val_accuracy_{decoding}"] = round(float(accuracy[decoding].mean()), 6)
        lead = accuracy["greedy"] - accuracy["marginal"]
        standard_error = lead.std() / np.sqrt(len(lead))
        return "greedy" if lead.mean() > _GREEDY_MARGIN * standard_error else "marginal"

    def _beams_for(self, decoding: str) -> int:
        return 1 if decoding == "greedy" else min(self.settings.beams, self.domain.size)

    # Translating

    def translate(self, sources: Sources) -> Translations:
        return self.decode(sources.locations, self.beams)

    def decode(self, windows: Ints, beams: int) -> Translations:
        """Translate (n, 1 + horizon) windows with this many beams."""
        if beams not in self._compiled_searches:
            self._compiled_searches[beams] = runtime.compiled(partial(self._beam_search, beams))
        search = self._compiled_searches[beams]

        distinct = distinct_paths(windows.astype(np.int32))
        shape = after_start(distinct.paths).shape
        locations = np.empty(shape, np.int32)
        probabilities = np.empty(shape, np.float32)
        for batch in batches(len(distinct.paths), self._decoding_batch_size(beams)):
            locations[batch], probabilities[batch] = search(distinct.paths[batch])
        probabilities = np.minimum(probabilities, 1)  # rounding may take a sum over the beams past one
        return Translations(locations=locations[distinct.inverse], probabilities=probabilities[distinct.inverse])

    def teacher_forced(self, pairs: Pairs) -> TeacherForced:
        """Run the decoder with teacher forcing. It sees the answers, so the result is no translation."""
        horizon = pairs.sources.horizon
        locations = np.empty((len(pairs), horizon), np.int32)
        losses = np.empty((len(pairs), horizon), np.float32)
        for batch in batches(len(pairs), self._decoding_batch_size(horizon)):
            flat_locations, flat_losses = self._compiled_teacher_forcing(pairs.source[batch], pairs.target[batch])
            locations[batch] = flat_locations.reshape(-1, horizon)
            losses[batch] = flat_losses.reshape(-1, horizon)
        return TeacherForced(locations=locations, losses=losses)

    def _decoding_batch_size(self, outputs_per_window: int) -> int:
        """How many windows fit in memory, if each needs so many of the decoder's outputs at once."""
        cells_per_output = max(self.domain.size, _GATES * self.settings.units)
        return max(_MIN_DECODING_BATCH, _BATCH_CELLS // (outputs_per_window * cells_per_output))

    def location_vectors(self) -> Floats:
        return np.asarray(self.target_embedding.embeddings)

    # Saving and loading

    def state(self) -> State:
        return weights(self.network) | super().state() | {"beams": np.array(self.beams)}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self.beams = int(state["beams"])
        self._build(horizon=1)
        load_weights(self.network, state)


def _mean_over_beams(by_beam: Tensor, weight: Tensor) -> Tensor:
    """(batch, locations) the mean of (batch * beams, locations) probabilities, by the (batch, beams) weights."""
    _, beams = weight.shape
    _, locations = by_beam.shape
    if beams == 1:
        return by_beam
    mean = ops.matmul(weight[:, None], ops.reshape(by_beam, (-1, beams, locations)))  # (batch, 1, locations)
    return ops.squeeze(mean, axis=1)


def _merge_beams(weight: Tensor, state: list[Tensor], by_beam: Tensor, likeliest: TopK) -> _DecoderBeams:
    """The new beams, one at each of the likeliest locations, from the old beams' weight, state and probabilities.

    Every old beam may lead to each of those locations. A new beam pools the probability that they bring there, and
    takes the mean of their states by how much each brings.
    """
    _, old = weight.shape  # the numbers of beams
    _, new = likeliest.indices.shape
    destinations = ops.repeat(likeliest.indices, old, axis=0)  # (batch * old, new)
    transition = ops.reshape(take_in_rows(by_beam, destinations), (-1, old, new))
    share = weight[..., None] * transition / (likeliest.values[:, None] + _EPSILON)  # (batch, old, new)

    merged_state = []
    for part in state:  # the hidden state, and then the cell state
        _, units = part.shape
        by_old_beam = ops.reshape(part, (-1, old, units))
        by_new_beam = ops.einsum("bon,bou->bnu", ops.cast(share, part.dtype), by_old_beam)  # (batch, new, units)
        merged_state.append(ops.reshape(by_new_beam, (-1, units)))

    new_weight = likeliest.values / ops.sum(likeliest.values, axis=1, keepdims=True)
    return _DecoderBeams(location=likeliest.indices, weight=new_weight, state=merged_state)


def _default_batch_size(pairs: int) -> int:
    """2 × √pairs, which is more than other networks take: this one's update costs hardly more for a larger batch."""
    return int(np.clip(2 * np.sqrt(pairs), _MIN_TRAINING_BATCH, _MAX_TRAINING_BATCH))


def _ridge_regression(inputs: Floats, outputs: Floats) -> Floats:
    """The (d, k) matrix that best maps (n, d) inputs to (n, k) outputs."""
    count, width = inputs.shape
    penalized = inputs.T @ inputs + _RIDGE_PENALTY * count * np.eye(width)
    solution: Floats = np.linalg.solve(penalized, inputs.T @ outputs)
    return solution

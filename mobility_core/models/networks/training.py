"""The one loop that trains every network: rounds of `fit`, each followed by validation and a checkpoint."""

import json
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import keras
import numpy as np
from pydantic import Field, model_validator
from tqdm import tqdm

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write
from mobility_core.models.base import Predictor, Run, State
from mobility_core.models.networks import runtime
from mobility_core.models.ranking import predict
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Traces

Batch = tuple[Any, Floats]  # a network's inputs, and the (items, steps) weight of each loss that it returns

_ROUNDS = 12  # at least this many validations in a full budget
_MIN_ROUND_BATCHES = 50
_MAX_RATE_CUTS = 3
_MAX_VALIDATION = 30_000  # examples


class Training(Section):
    """The settings that all networks share."""

    batch_size: int | None = Field(None, ge=1)  # None: from the amount of data
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    max_epochs: float | None = Field(None, gt=0)  # None: many on little data, and part of one on very much
    patience: int = Field(3, ge=1)  # rounds without a better validation loss
    seed: int = Field(0, ge=0, lt=2**32)


class PaperNetwork(Training):
    """The settings of a network from one of the papers."""

    paper: ClassVar[dict[str, Any]]
    preset: Literal["paper"] | None = None  # sets the keys of `paper`, whatever they say beside it

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return {**values, **cls.paper} if isinstance(values, Mapping) and values.get("preset") == "paper" else values


@dataclass(frozen=True)
class TrainingData:
    """What a network learns from."""

    count: int  # of training items, such as windows or trips
    batch: Callable[[Ints], Batch]  # the items with these numbers
    validate: Callable[[], dict[str, float]]  # at least `val_loss`, of the network as it stands
    examples: int  # the distinct answers in all the items: an epoch shows this many
    per_item: float  # the answers in an item, on average
    effort: float = 2500  # the default budget shows this many answers, times the square root of `examples`


def train(network: keras.Model, lessons: TrainingData, settings: Training, run: Run) -> None:
    """Train until the budget is spent or validation stops improving, and leave the best weights in the network.

    The network takes the answers among its inputs, and returns the (items, steps) loss of each.
    The learning rate falls to zero over the budget, and is cut whenever a round fails to improve.
    """
    size = settings.batch_size or max(8, round(_batch_examples(lessons.examples) / lessons.per_item))
    size = min(size, lessons.count)
    per_batch = size * lessons.per_item
    epochs = settings.max_epochs or min(100, lessons.effort / math.sqrt(lessons.examples))
    budget = epochs * lessons.examples / per_batch  # in batches
    batches = math.ceil(min(budget, max(_MIN_ROUND_BATCHES, min(lessons.examples / per_batch, budget / _ROUNDS))))
    rounds = max(1, round(budget / batches))

    def loss(weights: Any, losses: Any) -> Any:
        return keras.ops.sum(weights * losses, axis=1) / lessons.per_item

    with runtime.distributed():
        optimizer = keras.optimizers.Adam(settings.learning_rate, weight_decay=settings.weight_decay or None)
        network.compile(optimizer=optimizer, loss=loss, jit_compile=False)
        network.optimizer.build(network.trainable_variables)
    best = _resume(network, run)
    bar = tqdm(desc=run.name, total=rounds * batches, initial=len(run.history) * batches, mininterval=_refresh())
    with bar, runtime.memory_advice(run.name, size):
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        while len(run.history) < rounds and _stale(run)[0] < settings.patience:
            done, started = len(run.history), time.perf_counter()
            rate = settings.learning_rate * min(1, 1.5 * (1 - (done + 0.5) / rounds)) * 0.5 ** _stale(run)[1]
            network.optimizer.learning_rate = rate
            feed = runtime.prefetched(_feed(lessons, size, done * batches, batches, settings.seed))
            fitted = network.fit(feed, steps_per_epoch=batches, shuffle=False, verbose=0, callbacks=[tick])
            row = {"examples": (done + 1) * batches * per_batch, "loss": fitted.history["loss"][-1]}
            row |= {"learning_rate": rate, "seconds": time.perf_counter() - started} | lessons.validate()
            if not math.isfinite(row["loss"] + row["val_loss"]):
                raise SettingsError(f"The loss of {run.name} is no longer a number. Lower its learning_rate.")
            run.history.append({name: float(value) for name, value in row.items()})
            if not _stale(run)[0]:
                best = network.get_weights()
            _checkpoint(network, best, run)
            bar.set_postfix(val_loss=f"{row['val_loss']:.3f}", refresh=False)
        bar.total = bar.n
    network.set_weights(best)
    seconds = sum(row["seconds"] for row in run.history)
    run.facts |= {"device": ", ".join(runtime.devices()), "batch_size": size}
    run.facts |= {"examples_per_second": round(run.history[-1]["examples"] / seconds)}


def validation(model: Predictor[Any], traces: Traces, last: Ints) -> Callable[[], dict[str, float]]:
    """`TrainingData.validate` for a next-location model: its loss and accuracy on the row after each of `last`."""
    last = last[:: 1 + len(last) // _MAX_VALIDATION]
    queries, answers = Queries(traces, last, traces.step[last + 1] - traces.step[last]), traces.location[last + 1]

    def validate() -> dict[str, float]:
        loss = hits = 0.0
        for batch, probabilities in predict(model, queries):
            loss -= np.log(np.take_along_axis(probabilities, answers[batch, None], axis=1) + 1e-12).sum()
            hits += (probabilities.argmax(axis=1) == answers[batch]).sum()
        return {"val_loss": loss / len(last), "val_accuracy": hits / len(last)}

    return validate


def weights(network: keras.Model) -> State:
    return {f"weight{number}": array for number, array in enumerate(network.get_weights())}


def load_weights(network: keras.Model, state: Mapping[str, Array]) -> None:
    network.set_weights([state[f"weight{number}"] for number in range(len(network.weights))])


def _batch_examples(examples: float) -> float:
    """Small data needs many updates, and large data needs each to be efficient."""
    return float(2 ** np.clip(np.round(np.log2(examples) / 2 + 1), 6, 11))


def _refresh() -> float:
    """Seconds between drawings of the bar: seldom in a log."""
    return 0.2 if sys.stderr.isatty() else 10


def _feed(lessons: TrainingData, size: int, first: int, batches: int, seed: int) -> Iterator[Batch]:
    """Batches from the `first` on. Each depends only on its number and the seed, so a resumed run sees the same."""
    per_epoch, order = lessons.count // size, None
    for number in range(first, first + batches + 2):  # `fit` may look ahead
        epoch, index = divmod(number, per_epoch)
        if order is None or not index:
            order = np.arange(lessons.count, dtype=np.int32)
            np.random.default_rng([seed, epoch]).shuffle(order)
        yield lessons.batch(order[index * size : (index + 1) * size])


def _stale(run: Run) -> tuple[int, int]:
    """The rounds since the best one, and how often the learning rate has been cut."""
    losses = np.array([row["val_loss"] for row in run.history])
    if not len(losses):
        return 0, 0
    setbacks = int((losses[1:] >= np.minimum.accumulate(losses)[:-1]).sum())
    return len(losses) - 1 - int(losses.argmin()), min(setbacks, _MAX_RATE_CUTS)


def _variables(network: keras.Model) -> list[Any]:
    return [*network.variables, *network.optimizer.variables]


def _checkpoint(network: keras.Model, best: list[Array], run: Run) -> None:
    if run.checkpoint:
        arrays = [*(keras.ops.convert_to_numpy(variable) for variable in _variables(network)), *best]
        with atomic_write(run.checkpoint) as draft, draft.open("wb") as file:
            np.savez(file, *arrays, history=json.dumps(run.history))


def _resume(network: keras.Model, run: Run) -> list[Array]:
    """Go on from the checkpoint, if there is one. Returns the best weights so far."""
    if not (run.checkpoint and run.checkpoint.exists()):
        return list(network.get_weights())
    with np.load(run.checkpoint) as saved:
        run.history = json.loads(str(saved["history"]))
        arrays = [saved[f"arr_{number}"] for number in range(len(saved) - 1)]
    for variable, array in zip(_variables(network), arrays, strict=False):
        variable.assign(array)
    logging.getLogger(__name__).info("%s resumes from its checkpoint after round %d", run.name, len(run.history))
    return arrays[len(_variables(network)) :]

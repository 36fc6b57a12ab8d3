"""The one loop that trains every network: rounds of `fit`, each followed by validation and a checkpoint.

`schedule` explains the terms item, example, epoch and round.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, Literal

import keras
import numpy as np
from pydantic import Field, model_validator

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.errors import SettingsError
from mobility_core.models.base import Predictor, Run, State
from mobility_core.models.networks import runtime
from mobility_core.models.networks.checkpoints import numbered, read_numbered, resume, save_checkpoint
from mobility_core.models.networks.progress import ProgressBar, progress_bar
from mobility_core.models.networks.runtime import Tensor
from mobility_core.models.networks.schedule import (
    Plateau,
    default_batch_size,
    default_epochs,
    find_plateau,
    learning_rate,
    plan_budget,
)
from mobility_core.models.ranking import predict
from mobility_core.section import Section
from mobility_core.traces.traces import Queries, Traces

Batch = tuple[Any, Floats]  # a network's inputs, and the (items, steps) weight of each loss that the network returns

_MAX_VALIDATION_EXAMPLES = 30_000  # enough to tell two rounds apart
_EPSILON = 1e-12  # keeps the logarithm of a probability finite


class Training(Section):
    """The settings that all networks share."""

    batch_size: int | None = Field(None, ge=1)  # in items. None: from the amount of data
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    max_epochs: float | None = Field(None, gt=0)  # None: many on little data, and part of one on very much
    patience: int = Field(3, ge=1)  # rounds without a better validation loss
    seed: int = Field(0, ge=0, lt=2**32)


class PaperNetwork(Training):
    """The settings of a network from one of the papers."""

    paper: ClassVar[dict[str, Any]]  # the settings that the paper used
    preset: Literal["paper"] | None = None  # applies those, over any that are given beside it

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("preset") == "paper":
            return {**values, **cls.paper}
        return values


@dataclass(frozen=True)
class TrainingData:
    """What a network learns from."""

    count: int  # of items, such as windows or trips
    batch: Callable[[Ints], Batch]  # makes a batch of the items with these numbers
    validate: Callable[[], dict[str, float]]  # measures the network as it stands, and gives at least `val_loss`
    examples: int  # the distinct answers in all the items
    per_item: float  # the answers in an item, on average
    effort: float = 2500  # the default budget shows this many answers, times the square root of `examples`


def train(network: keras.Model, data: TrainingData, settings: Training, run: Run) -> None:
    """Train until the budget is spent or validation stops improving, and leave the best weights in the network.

    The network takes the answers among its inputs, and returns the (items, steps) loss of each.
    """
    batch_size = settings.batch_size or default_batch_size(data.examples, data.per_item)
    batch_size = min(batch_size, data.count)
    examples_per_batch = batch_size * data.per_item
    epochs = settings.max_epochs or default_epochs(data.examples, data.effort)
    rounds, batches_per_round = plan_budget(epochs, data.examples, examples_per_batch)

    _compile(network, data, settings)
    best_weights = resume(network, run)

    bar = progress_bar(run.name, batches=rounds * batches_per_round, batches_done=len(run.history) * batches_per_round)
    with bar, runtime.memory_advice(run.name, batch_size, run.settings_prefix):
        for rounds_done in range(len(run.history), rounds):
            plateau = _plateau(run)
            if plateau.rounds_since_best >= settings.patience:
                break

            started = time.perf_counter()
            rate = learning_rate(settings.learning_rate, rounds_done, rounds, plateau)
            batches = _shuffled_batches(data, batch_size, settings.seed, first=rounds_done * batches_per_round)
            loss = _fit_round(network, batches, batches_per_round, rate, bar)
            measures = {
                "examples": (rounds_done + 1) * batches_per_round * examples_per_batch,
                "loss": loss,
                "learning_rate": rate,
                "seconds": time.perf_counter() - started,
            }
            measures |= data.validate()
            _record_round(run, measures)

            if _plateau(run).rounds_since_best == 0:
                best_weights = network.get_weights()
            save_checkpoint(network, best_weights, run)
            bar.set_postfix(val_loss=f"{measures['val_loss']:.3f}", refresh=False)
        bar.total = bar.n  # so that a fit which stops early still shows as complete

    network.set_weights(best_weights)
    _record_facts(run, batch_size)


def _compile(network: keras.Model, data: TrainingData, settings: Training) -> None:
    """Give the network an optimizer, whose variables exist at once so that a checkpoint can fill them."""

    def weighted_loss(loss_weights: Tensor, losses: Tensor) -> Tensor:
        """(items,) scaled so that the mean over a batch is the loss of one example.

        Keras passes the second part of a `Batch` where a loss usually takes the answers.
        """
        return keras.ops.sum(loss_weights * losses, axis=1) / data.per_item

    with runtime.distributed():
        optimizer = keras.optimizers.Adam(settings.learning_rate, weight_decay=settings.weight_decay or None)
        network.compile(optimizer=optimizer, loss=weighted_loss, jit_compile=False)
        network.optimizer.build(network.trainable_variables)


def _shuffled_batches(data: TrainingData, batch_size: int, seed: int, first: int) -> Iterator[Batch]:
    """Batches without end, from the one numbered `first`. Each pass over the items has a new order.

    A batch depends only on its number and the seed, so a fit that is resumed sees the same ones.
    """
    batches_per_pass = data.count // batch_size
    first_pass, batches_to_skip = divmod(first, batches_per_pass)
    for pass_number in count(first_pass):
        order = np.arange(data.count, dtype=np.int32)
        np.random.default_rng([seed, pass_number]).shuffle(order)
        for number in range(batches_to_skip, batches_per_pass):
            start = number * batch_size
            yield data.batch(order[start : start + batch_size])
        batches_to_skip = 0


def _fit_round(network: keras.Model, batches: Iterator[Batch], steps: int, rate: float, bar: ProgressBar) -> float:
    """Make so many updates at one learning rate, and return their mean loss."""
    network.optimizer.learning_rate = rate
    feed = runtime.prefetched(batches)
    advance_bar = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
    fitted = network.fit(feed, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[advance_bar])
    return float(fitted.history["loss"][-1])


def _plateau(run: Run) -> Plateau:
    return find_plateau([measures["val_loss"] for measures in run.history])


def _record_round(run: Run, measures: dict[str, float]) -> None:
    """Add a round to the history, or stop a fit that has diverged."""
    if not (math.isfinite(measures["loss"]) and math.isfinite(measures["val_loss"])):
        raise SettingsError(f"The loss of {run.name} is no longer a number. Lower {run.settings_prefix}learning_rate.")
    run.history.append({name: float(value) for name, value in measures.items()})


def _record_facts(run: Run, batch_size: int) -> None:
    seconds = sum(measures["seconds"] for measures in run.history)
    examples = run.history[-1]["examples"]
    run.facts["device"] = ", ".join(runtime.devices())
    run.facts["batch_size"] = batch_size
    run.facts["examples_per_second"] = round(examples / seconds)


def validation(model: Predictor[Any], traces: Traces, last: Ints) -> Callable[[], dict[str, float]]:
    """`TrainingData.validate` for a next-location model: its loss and accuracy on the row after each of `last`."""
    stride = 1 + len(last) // _MAX_VALIDATION_EXAMPLES
    last = last[::stride]
    queries = Queries(traces, last, ahead=traces.step[last + 1] - traces.step[last])
    answers = traces.location[last + 1]

    def validate() -> dict[str, float]:
        loss = 0.0
        hits = 0
        for batch, probabilities in predict(model, queries):
            of_answer = np.take_along_axis(probabilities, answers[batch, None], axis=1)
            loss -= np.log(of_answer + _EPSILON).sum()
            hits += int(np.count_nonzero(probabilities.argmax(axis=1) == answers[batch]))
        return {"val_loss": loss / len(queries), "val_accuracy": hits / len(queries)}

    return validate


def weights(network: keras.Model) -> State:
    """A network's part of its model's state. The arrays are numbered in Keras's order, which a rewrite must keep."""
    return numbered("weight", network.get_weights())


def load_weights(network: keras.Model, state: Mapping[str, Array]) -> None:
    """Give a network the `weights` in a state."""
    network.set_weights(read_numbered("weight", state, len(network.weights)))

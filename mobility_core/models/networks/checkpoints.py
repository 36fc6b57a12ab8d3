"""The checkpoint of a fit: one NumPy file with all that is needed to go on as if the fit had never stopped."""

import json
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from mobility_core.arrays import Array
from mobility_core.files import atomic_write
from mobility_core.models.base import Run

_log = logging.getLogger(__name__)


def numbered(prefix: str, values: Iterable[Any]) -> dict[str, Any]:
    """The values under the names prefix0, prefix1 and so on. Keras's own names depend on what was built before."""
    return {f"{prefix}{number}": value for number, value in enumerate(values)}


def read_numbered(prefix: str, arrays: Mapping[str, Array], count: int) -> list[Array]:
    """The first `count` of the arrays that `numbered` named."""
    return [arrays[f"{prefix}{number}"] for number in range(count)]


def save_checkpoint(network: keras.Model, best_weights: list[Array], run: Run) -> None:
    """Write the run's checkpoint, if it keeps one."""
    if run.checkpoint is None:
        return
    arrays = {name: keras.ops.convert_to_numpy(variable) for name, variable in _variables(network).items()}
    arrays |= numbered("best", best_weights)
    with atomic_write(run.checkpoint) as draft, draft.open("wb") as file:
        np.savez(file, history=json.dumps(run.history), **arrays)


def resume(network: keras.Model, run: Run) -> list[Array]:
    """Put the network, its optimizer and the history back as the run's checkpoint has them, if there is one.

    Returns the best weights so far.
    """
    if run.checkpoint is None or not run.checkpoint.exists():
        return list(network.get_weights())
    with np.load(run.checkpoint) as saved:
        run.history = json.loads(str(saved["history"]))
        for name, variable in _variables(network).items():
            variable.assign(saved[name])
        best_weights = read_numbered("best", saved, len(network.weights))
    _log.info("%s resumes from its checkpoint after round %d", run.name, len(run.history))
    return best_weights


def _variables(network: keras.Model) -> dict[str, keras.Variable]:
    """All that training changes: the weights, the state of the random generators, and the optimizer's moments."""
    return numbered("network", network.variables) | numbered("optimizer", network.optimizer.variables)

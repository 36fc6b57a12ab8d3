"""A model's recipe: the data, the settings and the code that make it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.workspace.fingerprints import read_training_fingerprint
from flows.workspace.paths import Workspace
from mobility_core.files import remove
from mobility_core.hashing import digest


def recipe_hash(workspace: Workspace, model: str) -> str:
    """The same for two fits exactly when they should give the same model."""
    params = workspace.params
    settings = json.dumps(params.model_settings(model), sort_keys=True)
    horizon = str(params.translation.horizon) if model in params.pair_models else ""
    code = read_training_fingerprint(workspace, model)
    return digest(model, workspace.data_hash, settings, horizon, code)


@contextmanager
def checkpoint_folder(workspace: Workspace, model: str) -> Iterator[Path]:
    """A folder that outlives a failed fit, and is never offered to a fit of another recipe."""
    all_recipes = workspace.work / "checkpoints" / model
    folder = all_recipes / recipe_hash(workspace, model)
    for other in all_recipes.glob("*"):
        if other != folder:
            remove(other)
    yield folder
    remove(all_recipes)

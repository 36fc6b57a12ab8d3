"""A model's recipe: the data, settings and code that make it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.workspace.paths import Workspace
from mobility_core.files import remove
from mobility_core.hashing import digest
from mobility_core.models.catalog import CATALOG


def training_stage(name: str) -> str:
    return "train_pairs" if CATALOG[name].per_pair else "train"


def fingerprint_name(name: str) -> str:
    """Of the file in `data/code` that stands for a model's code."""
    return f"{training_stage(name)}-{name}"


def code_version(workspace: Workspace, name: str) -> str:
    return (workspace.code / fingerprint_name(name)).read_text()


def recipe(workspace: Workspace, name: str) -> str:
    """The same for two fits exactly when they should give the same model."""
    settings = json.dumps(workspace.params.model_settings(name), sort_keys=True)
    horizon = str(workspace.params.translation.horizon) if CATALOG[name].per_pair else ""
    return digest(name, workspace.data_hash, settings, horizon, code_version(workspace, name))


@contextmanager
def checkpoints(workspace: Workspace, name: str) -> Iterator[Path]:
    """A folder that outlives a failed fit, and is never offered to a fit of another recipe."""
    folder = workspace.work / "checkpoints" / name / recipe(workspace, name)
    for other in folder.parent.glob("*"):
        if other != folder:
            remove(other)
    yield folder
    remove(folder.parent)

"""Fit one model to the traces."""

from flows.workspace.own_models import training_block
from flows.workspace.paths import Workspace
from flows.workspace.recipes import checkpoint_folder
from mobility_core.files import atomic_write
from mobility_core.models.store import train_predictor
from mobility_core.traces.dataset import Dataset


def run(workspace: Workspace, name: str) -> None:
    settings = training_block(workspace, name)
    with checkpoint_folder(workspace, name) as checkpoints, atomic_write(workspace.models / name) as draft:
        train_predictor(name, Dataset(workspace.data), settings, draft, checkpoints / "fit.npz")

"""Fit one model to the traces."""

from flows.workspace.paths import Workspace
from flows.workspace.recipes import checkpoints
from mobility_core.files import atomic_write
from mobility_core.models.store import train_predictor
from mobility_core.traces.dataset import Dataset


def run(workspace: Workspace, name: str) -> None:
    with checkpoints(workspace, name) as folder, atomic_write(workspace.models / name) as draft:
        train_predictor(name, Dataset(workspace.data), workspace.params.model_settings(name), draft, folder / "fit.npz")

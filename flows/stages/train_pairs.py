"""Fit one translation model to each pair of groups."""

from pathlib import Path

from flows.workspace.paths import Workspace
from flows.workspace.recipes import checkpoint_folder
from flows.workspace.tasks import translation_pairs
from mobility_core.files import atomic_write, write_json
from mobility_core.traces.slug import pair_slug


def run(workspace: Workspace, name: str) -> None:
    pairs = translation_pairs(workspace)
    with checkpoint_folder(workspace, name) as checkpoints, atomic_write(workspace.models / name) as draft:
        write_json(draft / "pairs.json", pairs)  # so that the stage has an output also with no pair
        for pair in pairs:
            slug = pair_slug(pair)
            _train(workspace, name, pair, draft / slug, checkpoints / f"{slug}.npz")


def _train(workspace: Workspace, name: str, pair: tuple[str, str], folder: Path, checkpoint: Path) -> None:
    """It imports the library itself, so that with no pair the stage ends at once."""
    from mobility_core.models.paired import train_translator
    from mobility_core.traces.dataset import Dataset
    from mobility_core.traces.links import Links

    settings = workspace.params.model_settings(name)
    train_translator(name, Dataset(workspace.data), Links(workspace.links), pair, settings, folder, checkpoint)

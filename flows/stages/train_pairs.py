"""Fit one translation model to each pair of groups.

The library is imported only where it is needed, so that with no pair the stage ends at once.
"""

from pathlib import Path

from flows.workspace.own_models import training_block
from flows.workspace.paths import Workspace
from flows.workspace.recipes import checkpoint_folder
from mobility_core.files import atomic_write, write_json
from mobility_core.traces.settings import Pair
from mobility_core.traces.slug import pair_slug


def run(workspace: Workspace, name: str) -> None:
    pairs = _linked_pairs(workspace) if workspace.params.translation.pairs else []
    with checkpoint_folder(workspace, name) as checkpoints, atomic_write(workspace.models / name) as draft:
        write_json(draft / "pairs.json", pairs)  # so that the stage has an output also with no pair
        for pair in pairs:
            slug = pair_slug(pair)
            _train(workspace, name, pair, draft / slug, checkpoints / f"{slug}.npz")


def _linked_pairs(workspace: Workspace) -> list[Pair]:
    from mobility_core.traces.links import Links

    return Links(workspace.links).pairs


def _train(workspace: Workspace, name: str, pair: Pair, folder: Path, checkpoint: Path) -> None:
    from mobility_core.models.paired import train_translator
    from mobility_core.traces.dataset import Dataset
    from mobility_core.traces.links import Links

    settings = training_block(workspace, name)
    train_translator(name, Dataset(workspace.data), Links(workspace.links), pair, settings, folder, checkpoint)

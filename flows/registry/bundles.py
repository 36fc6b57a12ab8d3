"""A workspace's fitted models as bundles, and the key by which a bundle's version is found again."""

from pathlib import Path

from flows.registry.pyfunc import ENTRY_POINT
from flows.workspace.fingerprints import read_fingerprint, version_fingerprint_name
from flows.workspace.paths import Workspace
from flows.workspace.recipes import recipe_hash
from flows.workspace.tasks import Task
from mobility_core.files import read_json
from mobility_core.hashing import digest
from mobility_core.packing import write_bundle
from mobility_core.records.settings import Input
from mobility_core.scoring.bundle import CELLS_FILE, INFO_FILE, Bundle
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset


def pack(task: Task, model: str, dataset: Dataset, scratch: Path) -> Bundle:
    workspace = task.workspace
    folder = scratch / task.slug / model / "bundle"
    cells = workspace.records / CELLS_FILE
    return write_bundle(folder, task.models[model], dataset, cells, _bundle_settings(workspace), task.pair)


def version_key(workspace: Workspace, model: str, bundle: Bundle) -> str:
    """The same for the same recipe, cell table, settings and code."""
    code = read_fingerprint(workspace, version_fingerprint_name(model))
    recipe = recipe_hash(workspace, model)
    return digest(recipe, bundle.folder / INFO_FILE, bundle.folder / CELLS_FILE, code, ENTRY_POINT)


def _bundle_settings(workspace: Workspace) -> Settings:
    """With what the reader found out, and without the list of pairs, so that another pair makes no new version."""
    settings = workspace.params.settings
    settled_input = Input.parse(read_json(workspace.records / "input.json"))
    translation = settings.translation.model_copy(update={"pairs": ()})
    return settings.model_copy(update={"input": settled_input, "translation": translation})

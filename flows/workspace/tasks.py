"""The tasks of a workspace: next location, and each pair of groups. Each is one registered model in MLflow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flows.workspace.paths import Workspace
from mobility_core.files import read_json
from mobility_core.models.catalog import CATALOG
from mobility_core.traces.settings import Pair
from mobility_core.traces.slug import pair_slug

if TYPE_CHECKING:
    from mobility_core.models.store import SavedModel

NEXT_LOCATION = "next-location"
TRANSLATION_PREFIX = "translation-"


@dataclass(frozen=True)
class Task:
    workspace: Workspace
    pair: Pair | None = None  # None: next location

    @property
    def slug(self) -> str:
        """Its name in files and folders."""
        return TRANSLATION_PREFIX + pair_slug(self.pair) if self.pair else NEXT_LOCATION

    @property
    def name(self) -> str:
        """The name of its registered model and of its experiment."""
        return self.workspace.params.registry.prefix + self.slug

    @property
    def title(self) -> str:
        if not self.pair:
            return "Next location"
        source, target = self.pair
        return f"Translation, {source} to {target}"

    @property
    def key(self) -> str:
        """Its key in `reports/translation.json`."""
        return "-".join(self.pair or ())

    @property
    def details(self) -> Path:
        """The folder of its evaluation's tables."""
        return self.workspace.details / "evaluation" / self.slug

    @property
    def folders(self) -> dict[str, Path]:
        """The folder of each fitted model that competes in it."""
        params = self.workspace.params
        folders = {}
        for name in params.model_names:
            folder = self.workspace.models / name
            if name in params.pair_models:
                if self.pair:
                    folders[name] = folder / pair_slug(self.pair)
            elif not self.pair or _also_translates(name, folder):
                folders[name] = folder
        return folders

    @property
    def models(self) -> "dict[str, SavedModel]":
        from mobility_core.models.store import SavedModel

        return {name: SavedModel(folder) for name, folder in self.folders.items()}

    @property
    def summary(self) -> dict[str, dict[str, Any]]:
        """Each model's figures, as `evaluate` wrote them."""
        if self.pair:
            return dict(read_json(self.workspace.reports / "translation.json")[self.key])
        return dict(read_json(self.workspace.reports / "next_location.json"))


def _also_translates(name: str, folder: Path) -> bool:
    """Of a next-location model. A user's own tells once it is fitted, so that the user's file need not run."""
    if name in CATALOG:
        return CATALOG[name].translates
    from mobility_core.models.store import SavedModel

    return folder.is_dir() and SavedModel(folder).entry.translates


def translation_pairs(workspace: Workspace) -> Sequence[Pair]:
    """`translation.pairs`, with each group spelled as in the data."""
    typed = workspace.params.translation.pairs
    if not typed:
        return ()
    from mobility_core.traces.dataset import Dataset, match_pairs
    from mobility_core.traces.links import Links

    # DVC takes a stage's outputs away while it runs, and scoring goes on meanwhile. A fresh clone has neither.
    with suppress(FileNotFoundError):
        return Dataset(workspace.data).match_pairs(typed)
    with suppress(FileNotFoundError):
        linked_groups = {group for pair in Links(workspace.links).pairs for group in pair}
        return match_pairs(typed, linked_groups, workspace.params.input.group_codes)
    return typed


def tasks(workspace: Workspace) -> list[Task]:
    """Next location first."""
    translations = [Task(workspace, pair) for pair in translation_pairs(workspace)]
    return [Task(workspace), *translations]

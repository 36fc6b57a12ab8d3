"""The tasks of a workspace: next location, and each pair of groups. Each is one registered model in MLflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flows.workspace.paths import Workspace
from mobility_core.files import read_json
from mobility_core.models.catalog import CATALOG
from mobility_core.traces.slug import pair_slug

if TYPE_CHECKING:
    from mobility_core.evaluation.contest import Contest
    from mobility_core.models.store import SavedModel


@dataclass(frozen=True)
class Task:
    workspace: Workspace
    pair: tuple[str, str] | None = None

    @property
    def slug(self) -> str:
        return f"translation-{pair_slug(self.pair)}" if self.pair else "next-location"

    @property
    def name(self) -> str:
        """Of its registered model and of its experiment."""
        return self.workspace.params.registry.prefix + self.slug

    @property
    def title(self) -> str:
        return f"Translation, {self.pair[0]} to {self.pair[1]}" if self.pair else "Next location"

    @property
    def key(self) -> str:
        """In `reports/translation.json`."""
        return "-".join(self.pair or ())

    @property
    def details(self) -> Path:
        """The folder of its tables."""
        return self.workspace.details / "evaluation" / self.slug

    @property
    def folders(self) -> dict[str, Path]:
        """Of the fitted models that compete in it."""
        params, folders = self.workspace.params, {}
        for name, entry in CATALOG.items():
            if name in params.models | params.pair_models and (entry.translates if self.pair else entry.predicts):
                folder = self.workspace.models / name
                folders[name] = folder / pair_slug(self.pair) if self.pair and entry.per_pair else folder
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

    def contest(self, models: "Mapping[str, SavedModel]") -> "Contest":
        from mobility_core.evaluation.contest import next_location_contest
        from mobility_core.evaluation.translation import translation_contest
        from mobility_core.traces.dataset import Dataset
        from mobility_core.traces.linking import Links

        dataset = Dataset(self.workspace.data)
        if self.pair:
            return translation_contest(dataset, Links(self.workspace.links), self.pair, models)
        return next_location_contest(dataset, models)


def tasks(workspace: Workspace) -> list[Task]:
    return [Task(workspace), *(Task(workspace, pair) for pair in workspace.params.translation.pairs)]

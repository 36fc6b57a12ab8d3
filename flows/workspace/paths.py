"""A workspace is a folder with `dvc.yaml` and `params.yaml`. This says where things are in it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mobility_core.errors import SettingsError
from mobility_core.hashing import digest

if TYPE_CHECKING:
    from flows.workspace.params import Params

_PACKAGE = Path(__file__).parents[1]
# The files that a new workspace starts from. A wheel has a copy of them, and a checkout has them at its top.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> Self:
        """The workspace that the current folder is in."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            workspace = cls(folder)
            if workspace.dvc_file.is_file() and workspace.params_file.is_file():
                return workspace
        raise SettingsError("This folder is in no workspace. Change to one, or make one with `mobility init`.")

    @cached_property
    def params(self) -> "Params":
        from flows.workspace.params import Params

        return Params.read(self.params_file)

    @property
    def dvc_file(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def params_file(self) -> Path:
        return self.root / "params.yaml"

    @property
    def data(self) -> Path:
        """All that holds user ids or traces."""
        return self.root / "data"

    @property
    def raw(self) -> Path:
        return self.data / "raw"

    @property
    def records(self) -> Path:
        """The store of events."""
        return self.data / "records"

    @property
    def deliveries(self) -> Path:
        """What is remembered of the inbox."""
        return self.records / "deliveries"

    @property
    def inbox(self) -> Path:
        return self.data / "inbox"

    @property
    def rescued(self) -> Path:
        """What an erasure left of earlier snapshots that were only in DVC's cache or remote."""
        return self.data / "rescued"

    @property
    def links(self) -> Path:
        return self.data / "links"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def trained_on(self) -> Path:
        """Which users each registered version trained on, so that promotion compares on others."""
        return self.data / "trained_on"

    @property
    def scores(self) -> Path:
        return self.data / "scores"

    @property
    def fingerprints(self) -> Path:
        """A file for each stage, which changes when the stage's code does."""
        return self.data / "code"

    @property
    def work(self) -> Path:
        """Caches, checkpoints and working files. Deleting it loses only time."""
        return self.data / "work"

    @property
    def scratch(self) -> Path | None:
        """For scoring's working files. None, for the system's temporary folder, if the workspace is read-only."""
        nearest_existing = next(folder for folder in (self.work, self.data, self.root) if folder.exists())
        return self.work if os.access(nearest_existing, os.W_OK) else None

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def details(self) -> Path:
        return self.reports / "details"

    @property
    def registry_report(self) -> Path:
        """What the last run registered and promoted."""
        return self.reports / "registry.json"

    @property
    def scorer_file(self) -> Path:
        """Which model the `score` stage answers with. Unlike `registry_report`, it changes only with that model."""
        return self.reports / "scorer.json"

    @property
    def store(self) -> Path:
        """MLflow's database and artifacts, unless MLFLOW_TRACKING_URI names a server."""
        return self.root / "mlflow" / "store"

    @property
    def state(self) -> Path:
        """Locks, backups, and the state of the servers."""
        return self.root / ".mobility"

    @property
    def last_decision_file(self) -> Path:
        """Changes with each decision on a champion, so the inbox can tell without opening the registry."""
        return self.state / "last_decision"

    @property
    def inbox_lock(self) -> Path:
        """Not the workspace's lock, since the champion scores during training."""
        return self.state / "inbox.lock"

    @cached_property
    def data_hash(self) -> str:
        """Stands for the examples and their split."""
        names = ("dataset.json", "locations.parquet", "sequences", "within_steps")
        return digest(*(self.data / name for name in names))

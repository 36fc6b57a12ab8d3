"""A folder with `dvc.yaml` and `params.yaml`, and where things are in it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mobility_core.errors import SettingsError
from mobility_core.hashing import digest

if TYPE_CHECKING:
    from flows.workspace.params import Params

_PACKAGE = Path(__file__).parents[1]
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent  # a wheel, or a checkout


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> Self:
        """The workspace that the current folder is in."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
                return cls(folder)
        raise SettingsError("This folder is in no workspace. Change to one, or make one with `mobility init`.")

    @cached_property
    def params(self) -> "Params":
        from flows.workspace.params import Params

        return Params.read(self.root / "params.yaml")

    @property
    def data(self) -> Path:
        """All that holds user ids or traces."""
        return self.root / "data"

    @property
    def raw(self) -> Path:
        return self.data / "raw"

    @property
    def records(self) -> Path:
        return self.data / "records"

    @property
    def links(self) -> Path:
        return self.data / "links"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def scores(self) -> Path:
        return self.data / "scores"

    @property
    def code(self) -> Path:
        """A fingerprint for each stage."""
        return self.data / "code"

    @property
    def work(self) -> Path:
        """Caches, checkpoints and working files. Deleting it loses only time."""
        return self.data / "work"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def details(self) -> Path:
        return self.reports / "details"

    @property
    def store(self) -> Path:
        """MLflow's database and artifacts, unless MLFLOW_TRACKING_URI names a server."""
        return self.root / "mlflow" / "store"

    @property
    def state(self) -> Path:
        """Locks, and the state of the servers."""
        return self.root / ".mobility"

    @cached_property
    def data_hash(self) -> str:
        """Stands for the examples and their split."""
        names = "dataset.json", "locations.parquet", "sequences", "within_steps"
        return digest(*(self.data / name for name in names))

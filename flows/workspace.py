"""A folder with `dvc.yaml` and `params.yaml`, and where things are in it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from flows.params import Params

_PACKAGE = Path(__file__).parent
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
        from flows.params import Params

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


def digest(*parts: Path | str) -> str:
    """A short hash of texts, and of the contents of files and folders, wherever they lie."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(hashlib.sha256(part.encode()).digest())
            continue
        for path in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if path.is_file():
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]

"""MLflow's model registry: versions, aliases and pins, and the bundles behind them."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException

import mobility_core
from flows.registry import store
from flows.workspace.paths import TEMPLATE, Workspace
from mobility_core.errors import SettingsError
from mobility_core.scoring.bundle import FORMAT, Bundle

CHAMPION = "champion"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def of(cls, found: Any) -> "Version":
        return cls(found.name, int(found.version), found.run_id, dict(found.tags))

    @property
    def model(self) -> str:
        return self.tags.get("model", "")

    @property
    def label(self) -> str:
        return f"{self.name}/{self.number} ({self.model})"


@dataclass(frozen=True)
class Registry:
    workspace: Workspace
    client: Any
    scratch: Path

    def names(self) -> list[str]:
        """The workspace's registered models."""
        prefix = self.workspace.params.registry.prefix
        found = self.client.search_registered_models(f"name LIKE '{prefix}%'", max_results=1000)
        ours = (f"{prefix}next-location", f"{prefix}translation-")
        return sorted(model.name for model in found if model.name.startswith(ours))

    def versions(self, name: str) -> list[Version]:
        found = mlflow.search_model_versions(filter_string=f"name = '{name}'")
        return sorted(map(Version.of, found), key=lambda version: version.number)

    def aliases(self, name: str) -> dict[str, int]:
        model = self._model(name)
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def pinned(self, name: str) -> bool:
        model = self._model(name)
        return bool(model and model.tags.get("pinned") == "true" and CHAMPION in model.aliases)

    def find(self, name: str, which: str) -> Version | None:
        """By alias or by number."""
        number = int(which) if which.isdecimal() else self.aliases(name).get(which)
        with _if_there():
            return None if number is None else Version.of(self.client.get_model_version(name, str(number)))
        return None

    def require(self, name: str, which: str) -> Version:
        if version := self.find(name, which):
            return version
        if not (versions := self.versions(name)):
            others = ", ".join(self.names())
            remedy = f"The registered models are: {others}." if others else "Run `dvc repro` first."
            raise SettingsError(f"No model {name} is registered. {remedy}")
        choices = (
            f"Its aliases are {', '.join(sorted(self.aliases(name)))}, and its versions 1 to {versions[-1].number}"
        )
        raise SettingsError(f"{name} has no alias or version {which!r}. {choices}.")

    def bundle(self, source: Version | str) -> Bundle:
        """Fetch a version, or whatever an MLflow URI names."""
        uri = source if isinstance(source, str) else f"models:/{source.name}/{source.number}"
        try:
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=tempfile.mkdtemp(dir=self.scratch)))
        except (MlflowException, FileNotFoundError) as error:
            raise SettingsError(f"The model {uri} cannot be fetched: {error}") from None
        packed = folder / "artifacts" / "bundle"
        return Bundle(packed if packed.is_dir() else folder, source if isinstance(source, str) else source.label)

    def register(self, name: str, key: str, run_id: str, bundle: Bundle, tags: Mapping[str, str]) -> Version:
        """The version with this key, which is made if there is none."""
        for found in self.client.search_model_versions(f"name = '{name}' AND tags.key = '{key}'"):
            return Version.of(found)
        tags = {"key": key, "model": bundle.saved.name, "bundle_format": str(FORMAT), **tags}
        with mlflow.start_run(run_id), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*input example")  # an example would be somebody's records
            logged = mlflow.pyfunc.log_model(
                name=bundle.saved.name,
                python_model=str(TEMPLATE / "mlflow" / "model.py"),
                artifacts={"bundle": str(bundle.folder)},
                code_paths=[str(Path(mobility_core.__file__).parent)],
                pip_requirements=_requirements(),
                signature=None if bundle.info["pair"] else _signature(),
            )
        if not self._model(name):
            self.client.create_registered_model(name)
        made = self.client.create_model_version(name, logged.model_uri, run_id, tags, model_id=logged.model_id)
        return Version.of(made)

    def point(self, alias: str, version: Version) -> None:
        self.client.set_registered_model_alias(version.name, alias, str(version.number))

    def note(self, version: Version, key: str, text: str) -> None:
        self.client.set_model_version_tag(version.name, str(version.number), key, text)

    def pin(self, name: str, pinned: bool) -> None:
        self.client.set_registered_model_tag(name, "pinned", str(pinned).lower())

    def _model(self, name: str) -> Any:
        with _if_there():
            return self.client.get_registered_model(name)
        return None


@contextmanager
def open_registry(workspace: Workspace) -> Iterator[Registry]:
    """Bundles that it fetches last until the block ends."""
    workspace.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".bundles-", dir=workspace.work) as scratch:
        yield Registry(workspace, store.connect(workspace), Path(scratch))


@contextmanager
def _if_there() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


def _signature() -> Any:
    """Options only: the columns of raw records are the reader's business."""
    from mlflow.types import ParamSchema, ParamSpec

    return mlflow.models.ModelSignature(
        params=ParamSchema([ParamSpec("top", "long", 3), ParamSpec("horizon", "long", 1)])
    )


def _requirements() -> list[str]:
    """The library's dependencies, as installed."""
    from packaging.requirements import Requirement

    needed = [Requirement(line) for line in metadata.requires("mobility-core") or ()]
    names = [each.name for each in needed if not each.marker or each.marker.evaluate({"extra": ""})]
    pins = []
    for name in sorted(set(names) - {"dvc", "prefect", "great-expectations"}):
        try:
            pins.append(f"{name}=={metadata.version(name)}")
        except metadata.PackageNotFoundError:  # the CPU build of TensorFlow may stand in for the full one
            pins.append(f"{name}-cpu=={metadata.version(f'{name}-cpu')}" if name == "tensorflow" else name)
    return pins

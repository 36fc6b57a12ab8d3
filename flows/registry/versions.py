"""MLflow's model registry: versions, aliases and pins, and the bundles behind them."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import mlflow
from mlflow.exceptions import MlflowException

from flows.registry import store
from flows.registry.pyfunc import BUNDLE_PATH, log_pyfunc
from flows.workspace.paths import Workspace
from flows.workspace.tasks import NEXT_LOCATION, TRANSLATION_PREFIX
from mobility_core.errors import SettingsError
from mobility_core.scoring.bundle import FORMAT, Bundle

CHAMPION = "champion"  # the alias of the version that serves

_MAX_NAMES = 1000


@dataclass(frozen=True)
class Version:
    name: str  # of the registered model, such as next-location
    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def from_mlflow(cls, version: Any) -> Self:
        return cls(name=version.name, number=int(version.version), run_id=version.run_id, tags=dict(version.tags))

    @property
    def model(self) -> str:
        """Its kind, such as lstm."""
        return self.tags.get("model", "")

    @property
    def label(self) -> str:
        return f"{self.name}/{self.number} ({self.model})"


@dataclass(frozen=True)
class Registry:
    """Each `name` is that of a registered model."""

    workspace: Workspace
    client: Any
    scratch: Path
    fetched: dict[str, Bundle] = field(default_factory=dict)  # by the version's label, so that each is loaded once

    def names(self) -> list[str]:
        """The workspace's registered models. A shared server may have those of other workspaces too."""
        prefix = self.workspace.params.registry.prefix
        found = self.client.search_registered_models(f"name LIKE '{prefix}%'", max_results=_MAX_NAMES)
        beginnings = (prefix + NEXT_LOCATION, prefix + TRANSLATION_PREFIX)
        return sorted(model.name for model in found if model.name.startswith(beginnings))

    def versions(self, name: str) -> list[Version]:
        """The oldest first."""
        found = mlflow.search_model_versions(filter_string=f"name = '{name}'")
        return sorted(map(Version.from_mlflow, found), key=lambda version: version.number)

    def aliases(self, name: str) -> dict[str, int]:
        """The number of the version that each alias names."""
        model = _or_none(self.client.get_registered_model, name)
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def is_pinned(self, name: str) -> bool:
        model = _or_none(self.client.get_registered_model, name)
        return bool(model and model.tags.get("pinned") == "true" and CHAMPION in model.aliases)

    def find(self, name: str, alias_or_number: str) -> Version | None:
        number = int(alias_or_number) if alias_or_number.isdecimal() else self.aliases(name).get(alias_or_number)
        if number is None:
            return None
        found = _or_none(self.client.get_model_version, name, str(number))
        return Version.from_mlflow(found) if found else None

    def require(self, name: str, alias_or_number: str) -> Version:
        """As `find`, with an error that lists what there is."""
        if version := self.find(name, alias_or_number):
            return version
        versions = self.versions(name)
        if not versions:
            others = ", ".join(self.names())
            remedy = f"The registered models are: {others}." if others else "Run `dvc repro` first."
            raise SettingsError(f"No model {name} is registered. {remedy}")
        raise SettingsError(
            f"{name} has no alias or version {alias_or_number!r}. "
            f"Its aliases are {', '.join(sorted(self.aliases(name)))}, and its versions 1 to {versions[-1].number}."
        )

    def fetch(self, version: Version) -> Bundle:
        if version.label not in self.fetched:
            self.fetched[version.label] = self.fetch_uri(f"models:/{version.name}/{version.number}", version.label)
        return self.fetched[version.label]

    def fetch_uri(self, uri: str, label: str) -> Bundle:
        """The bundle in a logged model, or in a folder of its own."""
        try:
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=tempfile.mkdtemp(dir=self.scratch)))
        except (MlflowException, FileNotFoundError) as error:
            raise SettingsError(f"The model {uri} cannot be fetched: {error}") from None
        is_logged_model = (folder / BUNDLE_PATH).is_dir()
        return Bundle(folder / BUNDLE_PATH if is_logged_model else folder, label)

    def register(self, name: str, key: str, run_id: str, bundle: Bundle, tags: Mapping[str, str]) -> Version:
        """The version with this key, which is made if there is none."""
        if existing := self.client.search_model_versions(f"name = '{name}' AND tags.key = '{key}'"):
            return Version.from_mlflow(existing[0])
        logged = log_pyfunc(bundle, run_id)
        if not _or_none(self.client.get_registered_model, name):
            self.client.create_registered_model(name)
        all_tags = {"key": key, "model": bundle.saved.name, "bundle_format": str(FORMAT), **tags}
        created = self.client.create_model_version(name, logged.model_uri, run_id, all_tags, model_id=logged.model_id)
        return Version.from_mlflow(created)

    def set_alias(self, alias: str, version: Version) -> None:
        self.client.set_registered_model_alias(version.name, alias, str(version.number))

    def set_tag(self, version: Version, key: str, text: str) -> None:
        self.client.set_model_version_tag(version.name, str(version.number), key, text)

    def set_pinned(self, name: str, pinned: bool) -> None:
        self.client.set_registered_model_tag(name, "pinned", "true" if pinned else "false")


@contextmanager
def open_registry(workspace: Workspace, *, read_only: bool = False) -> Iterator[Registry]:
    """Bundles that it fetches last until the block ends. Reading works also before `mobility upgrade`."""
    if workspace.scratch:
        workspace.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".bundles-", dir=workspace.scratch) as folder:
        scratch = Path(folder)
        client = store.connect_to_read(workspace, scratch) if read_only else store.connect(workspace)
        yield Registry(workspace, client, scratch)


def _or_none(get: Callable[..., Any], *arguments: str) -> Any:
    """What one of the client's `get_` methods returns, or None if there is no such thing."""
    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise

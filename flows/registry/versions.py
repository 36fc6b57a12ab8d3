"""MLflow's model registry: versions, aliases and pins, and the bundles behind them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import mlflow
from mlflow.exceptions import MlflowException

from flows.registry import store
from flows.registry.mlflow_internals import is_missing_artifact
from flows.registry.pyfunc import log_pyfunc
from flows.workspace.paths import Workspace
from flows.workspace.tasks import NEXT_LOCATION, TRANSLATION_PREFIX
from mobility_core.errors import DataError, SettingsError
from mobility_core.files import scratch_folder
from mobility_core.scoring.bundle import (
    FORMAT,
    MODEL_FOLDER,
    PATH_IN_MLFLOW_MODEL,
    Bundle,
    DamagedBundleError,
    bundle_folder,
)

CHAMPION = "champion"  # the alias of the version that serves
TRAINING_CHECKSUM = "training_checksum"  # a version's tag, which names its list in `data/trained_on/`

_MAX_NAMES = 1000
_STATUS = "Status: "  # begins the line of a description that says which version serves


class _MissingFilesError(SettingsError):
    """The store answered, and does not have the files."""


@dataclass(frozen=True)
class Version:
    name: str  # of the registered model, such as next-location
    number: int
    source: str  # the URI of its logged model
    description: str
    tags: dict[str, str]

    @classmethod
    def from_mlflow(cls, version: Any) -> Self:
        return cls(
            name=version.name,
            number=int(version.version),
            source=version.source,
            description=version.description or "",
            tags=dict(version.tags),
        )

    @property
    def model(self) -> str:
        """Its kind, such as lstm."""
        return self.tags.get("model", "")

    @property
    def fit(self) -> str:
        """A hash of what its model learned, which the versions of one fitted model share."""
        return self.tags.get("fit", "")

    @property
    def bundle_format(self) -> int:
        """Zero for a version that a user has registered by other means."""
        return int(self.tags.get("bundle_format", 0))

    @property
    def accuracy(self) -> float:
        """On the validation examples of its own data, and zero if there were none."""
        text = self.tags.get("accuracy_validation", "None")
        return 0.0 if text == "None" else float(text)

    @property
    def label(self) -> str:
        return f"{self.name}/{self.number} ({self.model})"

    @property
    def title(self) -> str:
        """For a sentence in which the registered model is known."""
        return f"version {self.number} ({self.model})"


@dataclass(frozen=True)
class Registry:
    """Each `name` is that of a registered model."""

    workspace: Workspace
    client: Any
    scratch: Path
    fetched: dict[str, Bundle] = field(default_factory=dict)  # by the version's label, so that each is loaded once
    damaged: dict[str, Version] = field(default_factory=dict)  # those that were skipped since it was opened, by label
    failing: set[str] = field(default_factory=set)  # the labels of those skipped because their own code fails here
    changes: dict[str, list[str]] = field(default_factory=dict)  # by name, a sentence for each since it was opened

    def names(self) -> list[str]:
        """The workspace's registered models. A shared server may have those of other workspaces too."""
        prefix = self.workspace.params.registry.prefix
        found = self.client.search_registered_models(f"name LIKE '{prefix}%'", max_results=_MAX_NAMES)
        beginnings = (prefix + NEXT_LOCATION, prefix + TRANSLATION_PREFIX)
        return sorted(model.name for model in found if model.name.startswith(beginnings))

    def require_name(self, name: str) -> None:
        names = self.names()
        if name not in names:
            remedy = f"The registered models are: {', '.join(names)}." if names else "Run `dvc repro` first."
            raise SettingsError(f"No model {name} is registered. {remedy}")

    def versions(self, name: str, key: str | None = None) -> list[Version]:
        """The oldest first. With `key`, only those that have it."""
        with_key = f" AND tags.key = '{key}'" if key else ""
        found = mlflow.search_model_versions(filter_string=f"name = '{name}'{with_key}")
        return sorted(map(Version.from_mlflow, found), key=lambda version: version.number)

    def aliases(self, name: str) -> dict[str, int]:
        """The number of the version that each alias names."""
        model = or_none(self.client.get_registered_model, name)
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def has_pin_tag(self, name: str, alias: str) -> bool:
        model = or_none(self.client.get_registered_model, name)
        return bool(model and model.tags.get(_pin_tag(alias)) == "true")

    def find(self, name: str, alias_or_number: str) -> Version | None:
        number = int(alias_or_number) if alias_or_number.isdecimal() else self.aliases(name).get(alias_or_number)
        if number is None:
            return None
        found = or_none(self.client.get_model_version, name, str(number))
        return Version.from_mlflow(found) if found else None

    def require(self, name: str, alias_or_number: str) -> Version:
        """As `find`, with an error that lists what there is."""
        if version := self.find(name, alias_or_number):
            return version
        self.require_name(name)
        aliases = ", ".join(sorted(self.aliases(name))) or "none"
        raise SettingsError(
            f"{name} has no alias or version {alias_or_number!r}. "
            f"Its aliases are {aliases}, and `mobility models` lists its versions."
        )

    def fetch(self, version: Version) -> Bundle:
        if version.label not in self.fetched:
            try:
                folder = self._download(f"models:/{version.name}/{version.number}")
            except _MissingFilesError:
                raise DamagedBundleError(version.label, "its files are missing") from None
            if not (folder / PATH_IN_MLFLOW_MODEL / MODEL_FOLDER).is_dir():
                raise DamagedBundleError(version.label, "its files are missing")
            self.fetched[version.label] = Bundle(folder / PATH_IN_MLFLOW_MODEL, version.label)
        return self.fetched[version.label]

    def fetch_uri(self, uri: str, label: str) -> Bundle:
        """The bundle in a logged model, or in a folder of its own."""
        folder = self._download(uri)
        return Bundle(bundle_folder(folder), label)

    def find_damage(self, version: Version) -> str | None:
        """What is wrong with a version's bundle, or None. A server that cannot be reached raises an error."""
        try:
            _ = self.fetch(version).info
        except DamagedBundleError as error:
            return error.damage
        return None

    def first_usable(self, versions: Iterable[Version]) -> Version | None:
        """The first that is not damaged, and whose code runs on this machine."""
        intact = (version for version in versions if not self.find_damage(version))
        return next((version for version in intact if not self.fetch(version).saved.find_failure()), None)

    def fetch_usable(self, version: Version) -> Bundle:
        """As `fetch`, but a version that is damaged or cannot run is refused at once, with the way to another."""
        remedy = f"`mobility promote {version.name} VERSION` makes another version the champion."
        try:
            failure = self.fetch(version).saved.find_failure()
        except DamagedBundleError as error:
            raise DataError(f"{error} {remedy}") from None
        if failure:
            raise DataError(f"{version.label} cannot run on this machine. {failure}. Install what it needs. {remedy}")
        return self.fetch(version)

    def register(self, name: str, run_id: str, bundle: Bundle, tags: Mapping[str, str]) -> Version:
        logged = log_pyfunc(bundle, run_id)
        if not or_none(self.client.get_registered_model, name):
            self.client.create_registered_model(name)
        saved = bundle.saved
        all_tags = {"model": saved.name, "fit": saved.info["digest"], "bundle_format": str(FORMAT), **tags}
        created = self.client.create_model_version(name, logged.model_uri, run_id, all_tags, model_id=logged.model_id)
        version = Version.from_mlflow(created)
        self.note_change(name, f"Registered {version.title}.")
        return version

    def set_alias(self, name: str, alias: str, number: int | None) -> None:
        """None deletes the alias."""
        if number is None:
            self.client.delete_registered_model_alias(name, alias)
        else:
            self.client.set_registered_model_alias(name, alias, str(number))

    def set_pin_tag(self, name: str, alias: str, pinned: bool) -> None:
        if pinned != self.has_pin_tag(name, alias):
            self.client.set_registered_model_tag(name, _pin_tag(alias), "true" if pinned else "false")

    def set_tag(self, version: Version, key: str, text: str | None) -> None:
        """None deletes the tag."""
        if text == version.tags.get(key):
            return
        if text is None:
            self.client.delete_model_version_tag(version.name, str(version.number), key)
        else:
            self.client.set_model_version_tag(version.name, str(version.number), key, text)

    def describe_model(self, name: str, status: str) -> None:
        description = self.client.get_registered_model(name).description or ""
        if _with_status(description, status) != description:
            self.client.update_registered_model(name, _with_status(description, status))

    def describe_version(self, version: Version, status: str) -> None:
        description = _with_status(version.description, status)
        if description != version.description:
            self.client.update_model_version(version.name, str(version.number), description)

    def note_change(self, name: str, sentence: str) -> None:
        self.changes.setdefault(name, []).append(sentence)

    def _download(self, uri: str) -> Path:
        try:
            return Path(mlflow.artifacts.download_artifacts(uri, dst_path=tempfile.mkdtemp(dir=self.scratch)))
        except (MlflowException, FileNotFoundError) as error:
            kind = _MissingFilesError if is_missing_artifact(error) else SettingsError
            raise kind(f"The model {uri} cannot be fetched: {error}") from None


@contextmanager
def open_registry(workspace: Workspace, *, read_only: bool = False) -> Iterator[Registry]:
    """Bundles that it fetches last until the block ends. Reading works also before `mobility upgrade`."""
    with scratch_folder("bundles", workspace.scratch) as scratch:
        client = store.connect_to_read(workspace, scratch) if read_only else store.connect(workspace)
        yield Registry(workspace, client, scratch)


def or_none(get: Callable[..., Any], *arguments: str) -> Any:
    """What one of the client's `get_` methods returns, or None if there is no such thing."""
    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def _pin_tag(alias: str) -> str:
    return "pinned" if alias == CHAMPION else f"pinned.{alias}"


def _with_status(description: str, status: str) -> str:
    """The status is a description's first line. What users have written there is kept below it."""
    users_lines = [line for line in description.splitlines() if not line.startswith(_STATUS)]
    users_text = "\n".join(users_lines).strip()
    return f"{_STATUS}{status}\n\n{users_text}".strip()

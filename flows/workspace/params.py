"""`params.yaml`: reading, checking and editing it."""

import re
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from flows.workspace.yaml_files import parse_yaml, read_yaml, yaml_text
from mobility_core.errors import SettingsError
from mobility_core.files import write_text
from mobility_core.models.catalog import CATALOG
from mobility_core.models.own.source import CLASS_KEY, CLASS_PATH
from mobility_core.section import Section
from mobility_core.settings import Settings
from mobility_core.statistics.settings import Statistics

SNAPSHOT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"  # safe in a path and in a command

_LONGEST_RETENTION_DAYS = 36_500

# The name of a user's own model goes into paths, commands, DVC's stages and MLflow's aliases.
_OWN_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
# Taken are the registry's and MLflow's own aliases, the baselines of the next place, and what tables read as no text.
_TAKEN_NAME = re.compile(r"champion|latest|v\d+|move_counts|popular_unvisited|nan|null|true|false")


class Simulation(Section):
    users: int = Field(10_000, ge=1)
    seed: int = Field(0, ge=0)


class Retention(Section):
    days: int | None = Field(None, ge=1, le=_LONGEST_RETENTION_DAYS)  # None: records are kept for ever


class StatisticsSettings(Statistics):
    zones: str | None = None  # a file of polygons, from the workspace's folder. None: count by location
    zone_name: str | None = None


class RegistrySettings(Section):
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_.-]*$")


class Params(Settings):
    """The library's settings, and those that only a workspace has."""

    simulate: dict[Annotated[str, Field(pattern=SNAPSHOT_NAME)], Simulation] = Field(default_factory=dict)
    models: dict[str, dict[str, Any] | None]  # each model checks its own block
    pair_models: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    studies: tuple[Literal["audit", "backtest", "withheld_starts"], ...] = ()
    retention: Retention = Field(default_factory=Retention)
    statistics: StatisticsSettings = Field(default_factory=StatisticsSettings)
    registry: RegistrySettings = Field(default_factory=RegistrySettings)

    @field_validator("models", "pair_models")
    @classmethod
    def _names_known_models(cls, models: dict[str, Any], block: ValidationInfo) -> dict[str, Any]:
        known = [name for name, entry in CATALOG.items() if entry.section == block.field_name]
        for name, settings in models.items():
            if CLASS_KEY in (settings or {}):
                _check_own_model(name, settings[CLASS_KEY])
            elif name not in known:
                raise ValueError(f"{name} is not one of {', '.join(known)}. A model of your own needs a {CLASS_KEY}")
            if block.field_name == "pair_models" and name in block.data.get("models", {}):
                raise ValueError(f"{name} is under models too. Give each model a name of its own")
        return models

    @field_validator("models")
    @classmethod
    def _has_a_servable_baseline(cls, models: dict[str, Any]) -> dict[str, Any]:
        if not any(name in models and entry.servable and not entry.network for name, entry in CATALOG.items()):
            raise ValueError("keep a baseline that can serve, such as gmm, to compare the other models with")
        return models

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path))

    @property
    def settings(self) -> Settings:
        """The library's part."""
        return Settings(**{name: getattr(self, name) for name in Settings.model_fields})

    @property
    def model_names(self) -> list[str]:
        """The models to train: in the catalog's order, and then the user's own."""
        return [name for name in CATALOG if name in self.models or name in self.pair_models] + self.own_model_names

    @property
    def own_model_names(self) -> list[str]:
        return [name for name in self.models | self.pair_models if name not in CATALOG]

    def model_settings(self, name: str) -> dict[str, Any]:
        return self.models.get(name) or self.pair_models.get(name) or {}


def _check_own_model(name: str, path: Any) -> None:
    if name in CATALOG or _TAKEN_NAME.fullmatch(name):
        raise ValueError(f"the name {name} is taken. Give your model another, such as my_{name}")
    if not _OWN_NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a model. Use up to 40 of a-z, 0-9, _ and -, and begin with a letter")
    if not isinstance(path, str) or not CLASS_PATH.fullmatch(path):
        raise ValueError(f"the {CLASS_KEY} of {name} must be module:Class, such as my_models:Mine for my_models.py")


def read_changed(path: Path, changes: Iterable[str]) -> Any:
    """The document in a `params.yaml`, with its comments, after changes of the form `dotted.key=YAML`."""
    document = read_yaml(path)
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=YAML, such as window=3, and not {change!r}.")
        set_value(document, key.strip(), parse_yaml(text, f"The value of {key}"))
    return document


def write_values(path: Path, values: Mapping[str, Any]) -> None:
    """Change settings in a `params.yaml`, by their dotted keys."""
    document = read_yaml(path)
    for key, value in values.items():
        set_value(document, key, value)
    write_text(path, yaml_text(document))


def set_value(document: Any, dotted_key: str, value: Any) -> None:
    *parents, key = dotted_key.split(".")
    block = document
    for parent in parents:
        if block.get(parent) is None:
            block[parent] = {}
        block = block[parent]
        if not isinstance(block, MutableMapping):
            raise SettingsError(f"{dotted_key} is not a setting: {parent} is a single value.")

    names_a_section = dotted_key in Settings.model_fields and isinstance(block.get(key), MutableMapping)
    if names_a_section and isinstance(value, MutableMapping):
        block[key].update(value)  # DVC needs the section's other keys to stay
    else:
        block[key] = value

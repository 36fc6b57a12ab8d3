"""`params.yaml`: reading, checking and editing it."""

from collections.abc import Iterable, MutableMapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from flows.workspace.yaml_files import parse_yaml, read_yaml
from mobility_core.errors import SettingsError
from mobility_core.models.catalog import CATALOG
from mobility_core.section import Section
from mobility_core.settings import Settings

SNAPSHOT_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"  # safe in a path and in a command


class Simulation(Section):
    users: int = Field(10_000, ge=1)
    seed: int = Field(0, ge=0)


class RegistrySettings(Section):
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_.-]*$")


class Params(Settings):
    """The library's settings, and those that only a workspace has."""

    simulate: dict[Annotated[str, Field(pattern=SNAPSHOT_NAME)], Simulation] = Field(default_factory=dict)
    models: dict[str, dict[str, Any] | None]  # each model checks its own block
    pair_models: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    studies: tuple[Literal["audit", "backtest", "withheld_starts"], ...] = ()
    registry: RegistrySettings = Field(default_factory=RegistrySettings)

    @field_validator("models", "pair_models")
    @classmethod
    def _names_known_models(cls, models: dict[str, Any], block: ValidationInfo) -> dict[str, Any]:
        known = [name for name, entry in CATALOG.items() if entry.section == block.field_name]
        for name in models:
            if name not in known:
                raise ValueError(f"{name} is not one of {', '.join(known)}")
        return models

    @field_validator("models")
    @classmethod
    def _has_a_servable_baseline(cls, models: dict[str, Any]) -> dict[str, Any]:
        if not any(CATALOG[name].servable and not CATALOG[name].network for name in models):
            raise ValueError("keep a baseline that can serve, such as gmm, for the networks to beat")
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
        """The models to train, in the catalog's order."""
        return [name for name in CATALOG if name in self.models or name in self.pair_models]

    def model_settings(self, name: str) -> dict[str, Any]:
        return self.models.get(name) or self.pair_models.get(name) or {}


def read_changed(path: Path, changes: Iterable[str]) -> Any:
    """The document in a `params.yaml`, with its comments, after changes of the form `dotted.key=YAML`."""
    document = read_yaml(path)
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=YAML, such as window=3, and not {change!r}.")
        set_value(document, key.strip(), parse_yaml(text, f"The value of {key}"))
    return document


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

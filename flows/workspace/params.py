"""`params.yaml`: reading, checking and editing it."""

from collections.abc import Iterable, MutableMapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mobility_core.errors import SettingsError
from mobility_core.models.catalog import CATALOG
from mobility_core.section import Section
from mobility_core.settings import Settings

NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"  # safe in a path and in a command


class Simulation(Section):
    users: int = Field(10_000, ge=1)
    seed: int = Field(0, ge=0)


class Naming(Section):
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_.-]*$")


class Params(Settings):
    simulate: dict[Annotated[str, Field(pattern=NAME)], Simulation] = Field(default_factory=dict)
    models: dict[str, dict[str, Any] | None]  # each model checks its own block
    pair_models: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    studies: tuple[Literal["audit", "backtest", "withheld_starts"], ...] = ()
    registry: Naming = Field(default_factory=Naming)

    @field_validator("models", "pair_models")
    @classmethod
    def _names_models(cls, models: dict[str, Any], field: Any) -> dict[str, Any]:
        known = [name for name, entry in CATALOG.items() if entry.section == field.field_name]
        if unknown := [name for name in models if name not in known]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(known)}")
        if field.field_name == "models" and not any(
            CATALOG[name].servable and not CATALOG[name].network for name in models
        ):
            raise ValueError("keep a baseline that can serve, such as gmm, for the networks to beat")
        return models

    @classmethod
    def read(cls, path: Path, changes: Iterable[str] = ()) -> Self:
        return cls.parse(edit(load(path), changes))

    @property
    def settings(self) -> Settings:
        """The library's part."""
        return Settings(**{name: getattr(self, name) for name in Settings.model_fields})

    def model_settings(self, name: str) -> dict[str, Any]:
        return (self.models | self.pair_models).get(name) or {}


def load(path: Path) -> Any:
    """The file with its comments. It is YAML 1.2, as DVC reads it: `NO` is Norway."""
    try:
        return YAML().load(path)
    except YAMLError as error:
        raise SettingsError(f"{path.name} is not valid YAML: {error}") from None


def edit(document: Any, changes: Iterable[str]) -> Any:
    """Apply `dotted.key=YAML` changes in place."""
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=YAML, such as window=3, and not {change!r}.")
        try:
            value = YAML().load(text)
        except YAMLError as error:
            raise SettingsError(f"The value of {key} is not valid YAML: {error}") from None
        *parents, last = key.strip().split(".")
        block = document
        for part in parents:
            if block.get(part) is None:
                block[part] = {}
            block = block[part]
            if not isinstance(block, MutableMapping):
                raise SettingsError(f"{key} is not a setting: {part} is a single value.")
        if block is document and last in Settings.model_fields and isinstance(value, MutableMapping):
            value = {**block[last], **value} if isinstance(block[last], MutableMapping) else value  # DVC needs them all
        block[last] = value
    return document

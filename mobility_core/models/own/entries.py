"""What kind of model a user's class is. It stands in for a line of the catalog."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from mobility_core.errors import SettingsError
from mobility_core.models.base import Model, Predictor, Translator
from mobility_core.models.catalog import Entry, entry
from mobility_core.models.own.importing import import_class
from mobility_core.models.own.interactive import source_of
from mobility_core.models.own.source import CLASS_KEY, ClassSource
from mobility_core.section import Section

_TRAITS = ("predicts", "translates", "network", "servable")


@dataclass(frozen=True, kw_only=True)
class OwnEntry(Entry):
    source: ClassSource = field(repr=False, hash=False)

    @classmethod
    def of(cls, source: ClassSource) -> Self:
        """Runs the source, and refuses what is no complete model."""
        model_class = _checked(import_class(source), source.path)
        return cls(
            path=source.path,
            predicts=issubclass(model_class, Predictor),
            translates=issubclass(model_class, Translator),
            network=model_class.is_network,
            servable=model_class.servable,
            source=source,
        )

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], folder: Path) -> Self:
        """With the source that was written to the folder, which does not run yet."""
        traits = {trait: saved[trait] for trait in _TRAITS}
        return cls(path=saved["path"], source=ClassSource.read(saved["path"], folder), **traits)

    def to_json(self) -> dict[str, Any]:
        traits = {trait: getattr(self, trait) for trait in _TRAITS}
        return {"path": self.path, "source_digest": self.source.digest, **traits}

    @property
    def why_not_servable(self) -> str:
        return "does not declare servable = True"

    def load(self) -> type[Model[Any]]:
        model_class: type[Model[Any]] = import_class(self.source)
        return model_class


def entry_of(name: str, block: Mapping[str, Any] | None) -> Entry:
    """The entry of a model's name and block of settings: that of the block's `class`, or else the catalog's.

    `class` is a class, a `ClassSource`, or `module:Class` for a file in the current folder or an installed package.
    """
    given = (block or {}).get(CLASS_KEY)
    if given is None:
        return entry(name)
    if isinstance(given, ClassSource):
        return OwnEntry.of(given)
    if isinstance(given, str):
        return OwnEntry.of(ClassSource.find(given, Path.cwd()))
    return OwnEntry.of(source_of(_checked(given, name)))


def name_and_block(model: str | type, settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A name of the catalog, a class or `module:Class`, as `params.yaml` would have it. A class lends its name."""
    if not isinstance(model, str):
        return getattr(model, "__name__", type(model).__name__), {**settings, CLASS_KEY: model}
    module, _, name = model.rpartition(":")
    return name, {**settings, CLASS_KEY: model} if module else dict(settings)


def _checked(found: Any, path: str) -> type[Model[Any]]:
    if not isinstance(found, type):
        raise SettingsError(f"{path} is no class, but an instance of {type(found).__name__}. Give the class itself.")
    if not issubclass(found, Predictor | Translator):
        raise SettingsError(
            f"{path} is not a model. Make it a subclass of Predictor or PairTranslator, from mobility_core.plugin."
        )
    missing = sorted(found.__abstractmethods__ | (set() if hasattr(found, "fit") else {"fit"}))
    if missing:
        raise SettingsError(f"{path} lacks the method {' and the method '.join(missing)}.")
    _require_parameters(found, path, "__init__", "domain", "settings")
    _require_parameters(found, path, "fit", "traces" if issubclass(found, Predictor) else "corpus", "run")
    if not inspect.isclass(found.Settings) or not issubclass(found.Settings, Section):
        raise SettingsError(f"{path}.Settings must be a subclass of Section, from mobility_core.plugin.")
    for trait in ("is_network", "servable", "reads_within"):
        if not isinstance(getattr(found, trait, False), bool):
            raise SettingsError(f"{path}.{trait} must be True or False.")
    return found


def _require_parameters(model_class: type, path: str, method: str, *parameters: str) -> None:
    try:
        inspect.signature(getattr(model_class, method)).bind("self", *parameters)
    except TypeError:
        wanted = ", ".join(["self", *parameters])
        raise SettingsError(f"{path}.{method} has the wrong parameters. Define it as {method}({wanted}).") from None

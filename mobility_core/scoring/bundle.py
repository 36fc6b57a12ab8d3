"""A bundle: a model with all that it needs to score raw records."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.files import read_json
from mobility_core.models.store import SavedModel
from mobility_core.settings import Settings

FORMAT = 1


@dataclass(frozen=True)
class Bundle:
    """A folder of `bundle.json`, `cells.parquet`, `model/` and, for next location, `presence.npz`."""

    folder: Path
    label: str = ""  # what the `model` column says; by default the model's name

    @cached_property
    def info(self) -> dict[str, Any]:
        if not (self.folder / "bundle.json").is_file():
            raise SettingsError(f"{self.folder} is not a bundle: it has no bundle.json.")
        info = dict(read_json(self.folder / "bundle.json"))
        if info["format"] > FORMAT:
            raise SettingsError(
                f"The bundle {self.label or self.folder} has format {info['format']}, and this mobility-core reads "
                f"formats up to {FORMAT}. Upgrade mobility-core, or choose an older version of the model."
            )
        return info

    @cached_property
    def saved(self) -> SavedModel:
        _ = self.info  # nothing else of a newer format is read
        return SavedModel(self.folder.absolute() / "model")

    @cached_property
    def settings(self) -> Settings:
        return Settings.parse(self.info["settings"])

    @property
    def cells(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "cells.parquet")

    @cached_property
    def reading(self) -> tuple[bytes, str]:
        """Equal for two bundles that read and clean records alike."""
        return (self.folder / "cells.parquet").read_bytes(), self.settings.model_dump_json(include={"input", "clean"})

    @property
    def title(self) -> str:
        return self.label or self.saved.name

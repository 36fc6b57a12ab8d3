"""A bundle: a model with all that it needs to score raw records."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.files import read_json
from mobility_core.models.store import SavedModel
from mobility_core.places.naming import name_locations
from mobility_core.settings import Settings

FORMAT = 2  # of the bundles that are written, and the newest that can be read
INFO_FILE = "bundle.json"
CELLS_FILE = "cells.parquet"
MODEL_FOLDER = "model"


class ReadingRules(NamedTuple):
    """All that decides how a bundle reads and cleans records."""

    cell_table: bytes
    settings_json: str
    timezone: str


@dataclass(frozen=True)
class Bundle:
    """A folder of `bundle.json`, `cells.parquet`, `model/` and, for next location, `presence.npz`."""

    folder: Path
    label: str = ""  # what the `model` column says; by default the model's name

    @cached_property
    def info(self) -> dict[str, Any]:
        """`format`, `pair`, `settings`, `location_names` and the training data's `mix`. Refuses too new a format."""
        file = self.folder / INFO_FILE
        if not file.is_file():
            raise SettingsError(f"{self.folder} is not a bundle: it has no {INFO_FILE}.")
        info = dict(read_json(file))
        if info["format"] > FORMAT:
            raise SettingsError(
                f"The bundle {self.label or self.folder} has format {info['format']}, and this mobility-core reads "
                f"formats up to {FORMAT}. Upgrade mobility-core, or choose an older version of the model."
            )
        return info

    @cached_property
    def saved(self) -> SavedModel:
        _ = self.info  # checks the format before anything else is read
        return SavedModel(self.folder.absolute() / MODEL_FOLDER)

    @cached_property
    def settings(self) -> Settings:
        return Settings.parse(self.info["settings"])

    @cached_property
    def location_names(self) -> list[str]:
        """A bundle of format 1 holds none, so its locations are named after their towns."""
        if "location_names" in self.info:
            return list(self.info["location_names"])
        return name_locations(self.saved.domain.lat, self.saved.domain.lon)

    @property
    def cells(self) -> pd.DataFrame:
        """The cell table of the training data."""
        return pd.read_parquet(self.folder / CELLS_FILE)

    @cached_property
    def reading_rules(self) -> ReadingRules:
        """Equal for two bundles that read and clean records alike."""
        return ReadingRules(
            cell_table=(self.folder / CELLS_FILE).read_bytes(),
            settings_json=self.settings.model_dump_json(include={"input", "clean"}),
            timezone=self.saved.domain.clock.timezone,
        )

    @property
    def title(self) -> str:
        return self.label or self.saved.name

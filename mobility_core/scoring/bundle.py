"""A bundle: a model with all that it needs to score raw records."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mobility_core.errors import DataError, SettingsError
from mobility_core.files import read_json
from mobility_core.models.store import SavedModel
from mobility_core.places.naming import name_locations
from mobility_core.scoring import checksums
from mobility_core.settings import Settings

FORMAT = 2  # of the bundles that are written, and the newest that can be read
INFO_FILE = "bundle.json"
CELLS_FILE = "cells.parquet"
MODEL_FOLDER = "model"
PATH_IN_MLFLOW_MODEL = Path("artifacts", "bundle")


class DamagedBundleError(DataError):
    """A bundle's files are not as they were written."""

    def __init__(self, bundle: str, damage: str) -> None:
        super().__init__(bundle, damage)
        self.bundle = bundle
        self.damage = damage

    def __str__(self) -> str:
        return (
            f"The bundle {self.bundle} is damaged: {self.damage}. "
            "Restore it from a backup, train it again, or choose another version of the model."
        )


class ReadingRules(NamedTuple):
    """All that decides how a bundle reads and cleans records."""

    cell_table: bytes
    settings_json: str
    timezone: str


@dataclass(frozen=True)
class Bundle:
    """A folder of `bundle.json`, `cells.parquet`, `model/`, `checksums.json` and, for next location, `presence.npz`."""

    folder: Path
    label: str = ""  # what the `model` column says; by default the model's name

    @cached_property
    def info(self) -> dict[str, Any]:
        """`format`, `pair`, `settings`, `location_names` and the training data's `mix`.

        Refuses too new a format, and a bundle that is damaged.
        """
        if not (self.folder / INFO_FILE).is_file() and not (self.folder / MODEL_FOLDER).is_dir():
            raise SettingsError(f"{self.folder} is not a bundle: it has no {INFO_FILE}.")
        self._refuse(checksums.find_unreadable(self.folder, INFO_FILE, _read_format))
        number = _read_format(self.folder / INFO_FILE)
        if number > FORMAT:
            raise SettingsError(
                f"The bundle {self.label or self.folder} has format {number}, and this mobility-core reads "
                f"formats up to {FORMAT}. Upgrade mobility-core, or choose an older version of the model."
            )
        find_damage = checksums.find_damage_in_format_1 if number == 1 else checksums.find_damage
        self._refuse(find_damage(self.folder))
        return dict(read_json(self.folder / INFO_FILE))

    @cached_property
    def saved(self) -> SavedModel:
        _ = self.info  # checks the format and the files before anything else is read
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

    def _refuse(self, damage: str | None) -> None:
        if damage:
            raise DamagedBundleError(self.label or str(self.folder), damage)


def bundle_folder(folder: Path) -> Path:
    """The bundle within an MLflow model's folder, or else the folder itself."""
    in_mlflow_model = folder / PATH_IN_MLFLOW_MODEL
    return in_mlflow_model if in_mlflow_model.is_dir() else folder


def _read_format(info_file: Path) -> int:
    return int(read_json(info_file)["format"])

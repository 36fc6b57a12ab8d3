"""A bundle: a model with all that it needs to score raw records."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.files import read_json, whole, write_json
from mobility_core.models.store import Saved
from mobility_core.scoring.drift import training_mix
from mobility_core.scoring.presence import Presence, presence_of
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset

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
    def saved(self) -> Saved:
        _ = self.info  # nothing else of a newer format is read
        return Saved(self.folder.absolute() / "model")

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

    @cached_property
    def presence(self) -> Presence:
        """The rates at which devices are seen, fall silent and arrive."""
        return Presence.read(self.folder / "presence.npz", self.saved.domain.clock)

    @property
    def title(self) -> str:
        return self.label or self.saved.name


def write_bundle(
    folder: Path, saved: Saved, dataset: Dataset, cells: Path, settings: Settings, pair: tuple[str, str] | None = None
) -> Bundle:
    """Pack a model with the cell table and the settings of its data. With `pair`, it is that pair's translator."""
    if not saved.entry.servable:
        raise SettingsError(f"{saved.name} stores visitors' traces, so it can be evaluated but not packed or served.")
    with whole(folder) as draft:
        shutil.copytree(saved.folder, draft / "model", ignore=shutil.ignore_patterns("training.json"))
        shutil.copyfile(cells, draft / "cells.parquet")
        if saved.entry.predicts:
            presence_of(dataset).write(draft / "presence.npz")
        info = {"format": FORMAT, "pair": pair, "settings": settings.model_dump(mode="json")}
        write_json(draft / "bundle.json", info | {"mix": training_mix(dataset, settings.privacy.min_count)})
    return Bundle(folder)

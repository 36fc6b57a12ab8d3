"""Packing a fitted model into a bundle, with all that scoring and forecasting need beside it."""

import shutil
from pathlib import Path

from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write, write_json
from mobility_core.forecast.presence import presence_of
from mobility_core.models.store import SavedModel
from mobility_core.scoring.bundle import CELLS_FILE, FORMAT, INFO_FILE, MODEL_FOLDER, Bundle
from mobility_core.scoring.checksums import write_checksums
from mobility_core.scoring.drift import training_mix
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset


def write_bundle(
    folder: Path,
    saved: SavedModel,
    dataset: Dataset,
    cells: Path,
    settings: Settings,
    pair: tuple[str, str] | None = None,
) -> Bundle:
    """Pack a model's served form with its data's cell table and settings. With `pair`, the bundle translates."""
    if not saved.entry.servable:
        reason = saved.entry.why_not_servable
        raise SettingsError(f"{saved.name} {reason}, so it can be evaluated but not packed or served.")
    with atomic_write(folder) as draft:
        shutil.copytree(saved.served.folder, draft / MODEL_FOLDER, ignore=shutil.ignore_patterns("training.json"))
        shutil.copyfile(cells, draft / CELLS_FILE)
        if saved.entry.predicts:
            presence_of(dataset).write(draft / "presence.npz")
        info = {
            "format": FORMAT,
            "pair": pair,
            "settings": settings.model_dump(mode="json"),
            "location_names": dataset.locations["name"].tolist(),
            "mix": training_mix(dataset, settings.privacy.min_count),
        }
        write_json(draft / INFO_FILE, info)
        write_checksums(draft)
    return Bundle(folder)

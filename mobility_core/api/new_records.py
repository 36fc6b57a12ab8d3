"""New records as a data set that is all for testing, on which any saved models can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mobility_core.api.answering import changed_input
from mobility_core.api.loading import ModelLike, load
from mobility_core.api.preparing import Data
from mobility_core.api.tables import TableLike, as_sources
from mobility_core.api.training import Fitted
from mobility_core.errors import DataError
from mobility_core.models.store import SavedModel
from mobility_core.records.cell_history import overlaid
from mobility_core.records.reader import Snapshot, Validation, read_records
from mobility_core.records.validation import UNUSABLE
from mobility_core.scoring.bundle import CELLS_FILE
from mobility_core.scoring.reading import input_settings
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.discretize import discretize
from mobility_core.traces.domain import Domain

_NOTABLE_LOSS = 0.05  # the share of the records that may be left out without a note


@dataclass(frozen=True)
class TrainedModel:
    """A model with the rules of its training data. Unlike a bundle, it may be one that cannot serve."""

    saved: SavedModel
    settings: Settings
    cells: Path

    @classmethod
    def of(cls, model: ModelLike) -> Self:
        if isinstance(model, Fitted):
            return cls(saved=model.saved, settings=model.data.settings, cells=model.data.records / CELLS_FILE)
        bundle = load(model)
        settings = bundle.settings.model_copy(update={"input": input_settings(bundle, None)})
        return cls(saved=bundle.saved, settings=settings, cells=bundle.folder / CELLS_FILE)


class NewRecords(NamedTuple):
    dataset: Dataset
    settings: Settings
    notes: list[str]  # on what was left out


def from_prepared(data: Data, work: Path) -> NewRecords:
    """The data's own sequences, in its own locations, with no split."""
    dataset = discretize(data.records / "events", work, data.settings, test_only=True)
    return NewRecords(dataset=dataset, settings=data.settings, notes=[])


def from_raw(
    models: Sequence[TrainedModel],
    events: TableLike,
    cells: TableLike | None,
    input_changes: Mapping[str, Any] | None,
    work: Path,
) -> NewRecords:
    """The records in the models' locations, as in serving.

    Where the models' locations differ, new ones are drawn from the records, so that no model has the advantage.
    """
    settings = _common_settings(models)
    input = changed_input(settings.input, input_changes)
    known_cells = reduce(overlaid, [pd.read_parquet(model.cells) for model in models])
    with as_sources(events) as event_sources, as_sources(cells) as cell_sources:
        snapshot = Snapshot("input", event_sources, cell_sources)
        validation = read_records([snapshot], work / "records", input, settings.clean, known_cells=known_cells)
    if not validation.rows_kept:
        raise DataError(f"No row of the records can be used. {_rejections(validation)}")

    locations = _shared_locations([model.saved.domain for model in models])
    dataset = discretize(work / "records" / "events", work, settings, test_only=True, locations=locations)
    notes = _notes_on_losses(validation, dataset)
    if locations is None:
        notes.append("The models have different locations, so they are compared in new ones, drawn from the records.")
    return NewRecords(dataset=dataset, settings=settings, notes=notes)


def _common_settings(models: Sequence[TrainedModel]) -> Settings:
    """The first model's, with the longest window and the coarsest resolution of all, and a translator's horizon.

    The rules that only choose what to train on are lifted, since serving also answers for those who stay put or long.
    """
    first, *_ = models
    translation = next((model for model in models if model.saved.pair), first).settings.translation
    window = max(model.settings.window for model in models)
    resolution_km = max(model.settings.discretize.resolution_km for model in models)
    rules = first.settings.discretize.model_copy(update={"resolution_km": resolution_km})
    visitors = first.settings.visitors.model_copy(update={"drop_stationary": False, "max_stay_days": None})
    changes = {"window": window, "discretize": rules, "translation": translation, "visitors": visitors}
    return first.settings.model_copy(update=changes)


def _shared_locations(domains: Sequence[Domain]) -> pd.DataFrame | None:
    """`lat, lon`, if all have the same."""
    first, *others = domains
    if all(np.array_equal(first.points, other.points) for other in others):
        return pd.DataFrame({"lat": first.lat, "lon": first.lon})
    return None


def _notes_on_losses(validation: Validation, dataset: Dataset) -> list[str]:
    notes = []
    rejected_share = sum(validation.rejected.get(reason, 0) for reason in UNUSABLE) / validation.rows_read
    if rejected_share > _NOTABLE_LOSS:
        notes.append(f"{rejected_share:.0%} of the rows cannot be used, and are left out. {_rejections(validation)}")
    events_after = dataset.funnel.set_index("rule")["events"]
    unlocated_share = 1 - events_after["discretize.min_users"] / events_after["visitors.max_stay_days"]
    if unlocated_share > _NOTABLE_LOSS:
        notes.append(f"{unlocated_share:.0%} of the visitors' events are at none of the locations, and are left out.")
    return notes


def _rejections(validation: Validation) -> str:
    counts = ", ".join(f"{rows:,} {reason}" for reason, rows in validation.rejected.items()) or "none"
    remedy = " Give the table of the new antennas as `cells`." if "unknown_cell" in validation.rejected else ""
    return f"Rejected rows: {counts}.{remedy}"

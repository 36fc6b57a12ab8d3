"""Fitting a model to prepared data, and saving it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mobility_core.api.preparing import Data, match_linked_pair, new_folder
from mobility_core.errors import SettingsError
from mobility_core.models.own.entries import entry_of, name_and_block
from mobility_core.models.paired import train_translator
from mobility_core.models.store import SavedModel, train_predictor
from mobility_core.packing import write_bundle
from mobility_core.scoring.bundle import Bundle


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and the data that it was fitted to."""

    saved: SavedModel
    data: Data

    def __repr__(self) -> str:
        pair = f" for {'-'.join(self.saved.pair)}" if self.saved.pair else ""
        return f"<Fitted {self.saved.name}{pair}, on {self.saved.domain.size:,} locations>"

    @cached_property
    def bundle(self) -> Bundle:
        """The model packed for scoring, among the data's working files."""
        return self.save(self.saved.folder.with_name("bundle"))

    def save(self, folder: Path | str) -> Bundle:
        """Write a new folder that `load` reads. It holds no record, trace or user id."""
        return write_bundle(
            folder=new_folder(folder),
            saved=self.saved,
            dataset=self.data.dataset,
            cells=self.data.records / "cells.parquet",
            settings=self.data.settings,
            pair=self.saved.info["pair"],
        )


def train(name: str | type, data: Data, pair: Sequence[str] | None = None, **settings: Any) -> Fitted:
    """Fit a model, such as `train("lstm", data, units=64)`. One that is fitted to a pair of groups needs `pair`.

    For a model of your own, give its class in place of a name, or `"my_models:Mine"`. It is named after the class.
    """
    if not isinstance(data, Data):
        raise SettingsError(
            f"`data` must be a result of `prepare`, and not a {type(data).__name__}: "
            "train(name, prepare(events, cells))."
        )
    name, settings = name_and_block(name, settings)
    folder = _unused_model_folder(data)
    if entry_of(name, settings).per_pair:
        saved = train_translator(name, data.dataset, data.links, match_linked_pair(data, pair), settings, folder)
    else:
        saved = train_predictor(name, data.dataset, settings, folder)
    return Fitted(saved=saved, data=data)


def _unused_model_folder(data: Data) -> Path:
    """`models/N/model` among the working files, with the first free N. The model's bundle will lie beside it."""
    number = 0
    while (data.folder / "models" / str(number)).exists():
        number += 1
    return data.folder / "models" / str(number) / "model"

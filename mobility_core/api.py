"""The whole product from Python, with no workspace: frames or files in, frames out."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.evaluation import next_location, translation
from mobility_core.files import remove
from mobility_core.models.catalog import entry
from mobility_core.models.paired import train_translator
from mobility_core.models.store import SavedModel, train_predictor
from mobility_core.packing import write_bundle
from mobility_core.records.reader import Snapshot, Source, Validation, read_records
from mobility_core.records.simulator import simulate
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.answers import Outcome
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.recent import Records
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import Links, link

__all__ = ["Data", "Fitted", "evaluate", "forecast", "load", "prepare", "score", "simulate", "train", "translate"]

TableLike: TypeAlias = pd.DataFrame | Path | str | Sequence[Source | str]  # a frame, a file or a folder, or several


@dataclass(frozen=True, eq=False)
class Data:
    """Validated and discretized records."""

    folder: Path
    settings: Settings
    validation: Validation
    dataset: Dataset
    links: Links


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and the data that it was fitted to."""

    saved: SavedModel
    data: Data

    @cached_property
    def bundle(self) -> Bundle:
        return self.save(self.saved.folder.with_name("bundle"))

    def save(self, folder: Path | str) -> Bundle:
        """Write a new folder that `load` reads. It holds no record, trace or user id."""
        if Path(folder).exists():
            raise SettingsError(f"{folder} is already there. Name a new folder.")
        data, cells = self.data, self.data.folder / "records" / "cells.parquet"
        return write_bundle(Path(folder), self.saved, data.dataset, cells, data.settings, self.saved.info["pair"])


def prepare(
    events: TableLike, cells: TableLike | None = None, *, folder: Path | str | None = None, **settings: Any
) -> Data:
    """Validate, discretize and link records. `settings` are the blocks of `params.yaml`, such as `window=3`.

    Working files go to the new `folder`, or else to a temporary one that lasts as long as the result.
    """
    from mobility_core.records.expectations import gate_records

    parsed = Settings.parse(settings)
    if folder is not None and Path(folder).exists():
        raise SettingsError(f"{folder} is already there. Name a new folder.")
    work = Path(tempfile.mkdtemp(prefix="mobility-") if folder is None else folder).absolute()
    try:
        snapshot = Snapshot("input", _sources(events), _sources(cells))
        validation = read_records([snapshot], work / "records", parsed.input, parsed.clean)
        gate_records(validation, parsed.clean)
        dataset = discretize(work / "records" / "events", work, parsed)
        links = link(dataset, parsed.translation, work / "links")
    except BaseException:
        remove(work)
        raise
    data = Data(work, parsed.model_copy(update={"input": validation.input}), validation, dataset, links)
    if folder is None:
        weakref.finalize(data, shutil.rmtree, work, ignore_errors=True)
    return data


def train(name: str, data: Data, pair: Sequence[str] | None = None, **settings: Any) -> Fitted:
    """Fit a model, such as `train("lstm", data, units=64)`. One that is fitted to a pair of groups needs `pair`."""
    folder = next(path for number in count() if not (path := data.folder / "models" / str(number)).exists()) / "model"
    if entry(name).per_pair:
        return Fitted(train_translator(name, data.dataset, data.links, _pair(data, pair), settings, folder), data)
    return Fitted(train_predictor(name, data.dataset, settings, folder), data)


def evaluate(models: Iterable[Fitted], pair: Sequence[str] | None = None) -> pd.DataFrame:
    """A row of test figures for each model: of next location, or with `pair`, of translation.

    The tables by stratum are in the result's `attrs`.
    """
    fitted = list(models)
    if len({model.data for model in fitted}) != 1:
        raise SettingsError("Give one model or more, all trained on the same result of `prepare`.")
    data, named = fitted[0].data, dict[str, SavedModel]()
    chosen = _pair(data, pair) if pair else None
    for saved in (model.saved for model in fitted):
        own = saved.info["pair"]
        if not (saved.entry.translates and (not own or tuple(own) == chosen) if chosen else saved.entry.predicts):
            raise SettingsError(
                f"This {saved.name} is not a model of {f'the pair {chosen}' if chosen else 'next location'}."
            )
        named[saved.name if saved.name not in named else f"{saved.name} ({len(named) + 1})"] = saved
    min_count = data.settings.privacy.min_count
    if chosen:
        result = translation.evaluate_translation(data.dataset, data.links, chosen, named, min_count)
    else:
        result = next_location.evaluate(data.dataset, named, min_count)
    table = pd.DataFrame.from_dict(result.summary, orient="index").rename_axis("model")
    table.attrs = {name: rows.to_dict("list") for name, rows in result.tables.items()}
    return table


def load(folder: Path | str) -> Bundle:
    """A model that `Fitted.save` wrote."""
    bundle = Bundle(Path(folder))
    _ = bundle.saved.info
    return bundle


def score(
    model: Fitted | Bundle, events: TableLike, cells: TableLike | None = None, top: int = 3, horizon: int = 1
) -> pd.DataFrame:
    """Where each user goes next. The result's `attrs` hold the users by status, and notes on drift."""
    return _answers(lambda out: predictions.score(_bundle(model), _records(events, cells), out, top, horizon))


def translate(
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None = None,
    *,
    to_group: str,
    from_group: str | None = None,
) -> pd.DataFrame:
    """Each user's latest whole window, as `to_group` would travel it."""
    return _answers(
        lambda out: translations.translate(_bundle(model), _records(events, cells), out, to_group, from_group)
    )


def forecast(
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None = None,
    horizon: int = 1,
    by_group: bool = False,
    zones: Path | str | None = None,
) -> pd.DataFrame:
    """The expected devices by location or zone, in each of the `horizon` steps after the latest in the records."""
    from mobility_core.forecast.crowds import forecast

    area = None if zones is None else Path(zones)
    return _answers(lambda out: forecast(_bundle(model), _records(events, cells), out, horizon, by_group, area))


def _answers(write: Callable[[Path], Outcome]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory(prefix="mobility-") as folder:
        outcome = write(Path(folder) / "answers.parquet")
        table = pd.read_parquet(Path(folder) / "answers.parquet")
    table.attrs = {"users": outcome.users, "drift": outcome.drift}
    return table


def _pair(data: Data, pair: Sequence[str] | None) -> tuple[str, str]:
    for listed in data.settings.translation.pairs:
        if pair and listed == tuple(pair):
            return listed
    raise SettingsError(
        f"pair must be one of those given to `prepare`, as in translation={{'pairs': [('NL', 'KR')]}}, and not {pair}."
    )


def _bundle(model: Fitted | Bundle) -> Bundle:
    return model.bundle if isinstance(model, Fitted) else model


def _records(events: TableLike, cells: TableLike | None) -> Records:
    return Records(_sources(events), _sources(cells))


def _sources(table: TableLike | None) -> list[Source]:
    given = [] if table is None else [table] if isinstance(table, pd.DataFrame | Path | str) else table
    return [Path(source) if isinstance(source, str) else source for source in given]

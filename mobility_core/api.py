"""The whole product from Python, with no workspace: frames or files in, frames out."""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, partial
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
from mobility_core.records.settings import Input
from mobility_core.records.simulator import simulate
from mobility_core.remote import is_address, local_input, local_inputs
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LATEST, AsOf
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import Records
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import link
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Pair
from mobility_core.traces.training_days import cut_events, training_interval

__all__ = ["Data", "Fitted", "evaluate", "forecast", "load", "prepare", "score", "simulate", "train", "translate"]

TableLike: TypeAlias = pd.DataFrame | Path | str | Sequence[Source | str]  # frames, files, folders or addresses


@dataclass(frozen=True, eq=False)
class Data:
    """Validated and discretized records."""

    folder: Path  # the working files, which hold user ids
    settings: Settings  # with what the reader found, such as the time zone
    validation: Validation  # the account of every row that was read
    dataset: Dataset  # the sequences of locations
    links: Links  # the linked windows of each pair of groups


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model, and the data that it was fitted to."""

    saved: SavedModel
    data: Data

    @cached_property
    def bundle(self) -> Bundle:
        """The model packed for scoring, among the data's working files."""
        return self.save(self.saved.folder.with_name("bundle"))

    def save(self, folder: Path | str) -> Bundle:
        """Write a new folder that `load` reads. It holds no record, trace or user id."""
        return write_bundle(
            folder=_new_folder(folder),
            saved=self.saved,
            dataset=self.data.dataset,
            cells=self.data.folder / "records" / "cells.parquet",
            settings=self.data.settings,
            pair=self.saved.info["pair"],
        )


def prepare(
    events: TableLike,
    cells: TableLike | None = None,
    *,
    folder: Path | str | None = None,
    expectations: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Data:
    """Validate, discretize and link records. `settings` are the blocks of `params.yaml`, such as `window=3`.

    Working files go to the new `folder`, or else to a temporary one that lasts as long as the result.
    `expectations` are your own checks of the summary tables, as in a workspace's `expectations.yaml`.
    """
    from mobility_core.records.expectations import check_expectations  # slow to import, and only `prepare` needs it

    parsed = Settings.parse(settings)
    check_expectations(expectations)
    work = Path(tempfile.mkdtemp(prefix="mobility-")) if folder is None else _new_folder(folder)
    try:
        with _sources(events) as event_sources, _sources(cells) as cell_sources:
            data = _prepare_in(work.absolute(), Snapshot("input", event_sources, cell_sources), parsed, expectations)
    except BaseException:
        remove(work)
        raise
    if folder is None:
        weakref.finalize(data.dataset, shutil.rmtree, data.folder, ignore_errors=True)  # it may outlive `data`
    return data


def train(name: str, data: Data, pair: Sequence[str] | None = None, **settings: Any) -> Fitted:
    """Fit a model, such as `train("lstm", data, units=64)`. One that is fitted to a pair of groups needs `pair`."""
    folder = _unused_model_folder(data)
    if entry(name).per_pair:
        saved = train_translator(name, data.dataset, data.links, _linked_pair(data, pair), settings, folder)
    else:
        saved = train_predictor(name, data.dataset, settings, folder)
    return Fitted(saved=saved, data=data)


def evaluate(models: Iterable[Fitted], pair: Sequence[str] | None = None) -> pd.DataFrame:
    """A row of test figures for each model: of next location, or with `pair`, of translation.

    The tables by stratum are in the result's `attrs`.
    """
    fitted = list(models)
    data = _shared_data(fitted)
    min_count = data.settings.privacy.min_count
    models_by_name = _by_distinct_name(model.saved for model in fitted)
    if pair:
        linked_pair = _linked_pair(data, pair)
        _require_translators(models_by_name.values(), linked_pair)
        result = translation.evaluate_translation(data.dataset, data.links, linked_pair, models_by_name, min_count)
    else:
        _require_predictors(models_by_name.values())
        result = next_location.evaluate(data.dataset, models_by_name, min_count)
    table = pd.DataFrame.from_dict(result.summary, orient="index").rename_axis("model")
    table.attrs = {name: rows.to_dict("list") for name, rows in result.tables.items()}
    return table


def load(folder: Path | str) -> Bundle:
    """A model that `Fitted.save` wrote."""
    bundle = Bundle(Path(folder))
    _ = bundle.saved.info  # so that a folder that holds no readable bundle is refused now
    return bundle


def score(
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None = None,
    top: int = 3,
    horizon: int = 1,
    *,
    as_of: AsOf = LATEST,
    next_place: bool = False,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Where each user is in the steps after a moment, or with `next_place`, which other place they go to next.

    `as_of` is `latest` (where the records end), a time, or `last-seen` (each user's own last step). `input` has the
    settings in which these records differ from the training data. The result's `attrs` hold the moment, the users by
    status, and notes on the feed and on drift. All of that is so for `translate` and `forecast` too.
    """
    answer = partial(predictions.score, top=top, horizon=horizon, next_place=next_place)
    return _answers(answer, model, events, cells, as_of, input)


def translate(
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None = None,
    *,
    to_group: str,
    from_group: str | None = None,
    as_of: AsOf = LATEST,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Each user's latest whole window, as `to_group` would travel it."""
    answer = partial(translations.translate, to_group=to_group, from_group=from_group)
    return _answers(answer, model, events, cells, as_of, input)


def forecast(
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None = None,
    horizon: int = 1,
    by_group: bool = False,
    zones: Path | str | None = None,
    *,
    zone_name: str | None = None,
    as_of: AsOf = LATEST,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The expected devices by location or zone, in each of the `horizon` steps after a moment."""
    from mobility_core.forecast import crowds  # slow to import, and only this function needs it

    with local_input(zones) as zone_file:
        answer = partial(crowds.forecast, horizon=horizon, by_group=by_group, zones=zone_file, zone_name=zone_name)
        return _answers(answer, model, events, cells, as_of, input)


def _new_folder(folder: Path | str) -> Path:
    """The folder's path. Refuses one that exists, so that nothing is overwritten."""
    if Path(folder).exists():
        raise SettingsError(f"{folder} is already there. Name a new folder.")
    return Path(folder)


def _prepare_in(work: Path, snapshot: Snapshot, settings: Settings, expectations: Mapping[str, Any] | None) -> Data:
    from mobility_core.records.expectations import gate_records

    validation = read_records([snapshot], work / "records", settings.input, settings.clean)
    gate_records(validation, settings.clean, expectations=expectations, min_count=settings.privacy.min_count)
    interval = training_interval(validation.summaries["days"], validation.input.zone, settings.training.days)
    cut_events(work / "records" / "events", interval)
    dataset = discretize(work / "records" / "events", work, settings)
    links = link(dataset, settings.translation, work / "links")
    settled = settings.model_copy(update={"input": validation.input})
    return Data(folder=work, settings=settled, validation=validation, dataset=dataset, links=links)


def _unused_model_folder(data: Data) -> Path:
    """`models/N/model` among the working files, with the first free N. The model's bundle will lie beside it."""
    number = 0
    while (data.folder / "models" / str(number)).exists():
        number += 1
    return data.folder / "models" / str(number) / "model"


def _linked_pair(data: Data, pair: Sequence[str] | None) -> Pair:
    """The pair as the data spells it, if `prepare` linked its windows."""
    if pair:
        [matched] = data.dataset.match_pairs([pair])
        if matched in data.links.pairs:
            return matched
    raise SettingsError(
        f"pair must be one of those given to `prepare`, as in translation={{'pairs': [('NL', 'KR')]}}, and not {pair}."
    )


def _shared_data(models: Iterable[Fitted]) -> Data:
    """The data that all the models were fitted to."""
    distinct_data = {model.data for model in models}
    if len(distinct_data) != 1:
        raise SettingsError("Give one model or more, all trained on the same result of `prepare`.")
    return distinct_data.pop()


def _by_distinct_name(models: Iterable[SavedModel]) -> dict[str, SavedModel]:
    """The models by name. A name that comes again gets the model's place in the list, as in `lstm (2)`."""
    by_name: dict[str, SavedModel] = {}
    for place, saved in enumerate(models, start=1):
        name = f"{saved.name} ({place})" if saved.name in by_name else saved.name
        by_name[name] = saved
    return by_name


def _require_predictors(models: Iterable[SavedModel]) -> None:
    for saved in models:
        if not saved.entry.predicts:
            raise SettingsError(f"This {saved.name} is not a model of next location.")


def _require_translators(models: Iterable[SavedModel], pair: Pair) -> None:
    for saved in models:
        own_pair = saved.info["pair"]  # None for a model that translates between any groups
        is_of_another_pair = own_pair is not None and tuple(own_pair) != pair
        if not saved.entry.translates or is_of_another_pair:
            raise SettingsError(f"This {saved.name} is not a model of the pair {pair}.")


def _answers(
    answer: Callable[[Bundle, Records, Path], Outcome],
    model: Fitted | Bundle,
    events: TableLike,
    cells: TableLike | None,
    as_of: AsOf,
    input_changes: Mapping[str, Any] | None,
) -> pd.DataFrame:
    """What `answer` writes to a file, as a frame with the outcome in its `attrs`."""
    bundle = model.bundle if isinstance(model, Fitted) else model
    input = _changed_input(bundle.settings.input, input_changes) if input_changes else None
    with (
        _sources(events) as event_sources,
        _sources(cells) as cell_sources,
        tempfile.TemporaryDirectory(prefix="mobility-") as folder,
    ):
        file = Path(folder) / "answers.parquet"
        outcome = answer(bundle, Records(event_sources, cell_sources, input, as_of=as_of), file)
        table = pd.read_parquet(file)
    for note in outcome.feed:
        logging.getLogger(__name__).warning(note)
    moment = outcome.as_of and outcome.as_of.isoformat()  # as text, since `to_parquet` stores the attrs as JSON
    table.attrs = asdict(outcome) | {"as_of": moment}
    return table


def _changed_input(trained: Input, changes: Mapping[str, Any]) -> Input:
    """What the reader found in the training data is left open, since scoring reuses it only for the same columns."""
    settings = trained.model_dump(exclude={"date_order", "clock_format", "group_codes"})
    return Input.parse(settings | dict(changes), prefix="input")


@contextmanager
def _sources(table: TableLike | None) -> Iterator[list[Source]]:
    """None, one or several tables as a list of frames and paths. Copies of remote files last until the block ends."""
    given = [table] if isinstance(table, pd.DataFrame | Path | str) else table or []
    with ExitStack() as copies:
        sources: list[Source] = []
        for source in given:
            if isinstance(source, pd.DataFrame):
                sources.append(source)
            elif is_address(source):
                sources += copies.enter_context(local_inputs([source]))
            else:
                sources.append(Path(source))
        yield sources

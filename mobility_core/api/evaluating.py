"""Models' figures, side by side."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from mobility_core.api.loading import ModelLike
from mobility_core.api.new_records import NewRecords, TrainedModel, from_prepared, from_raw
from mobility_core.api.preparing import Data, match_linked_pair
from mobility_core.api.tables import TableLike
from mobility_core.api.training import Fitted
from mobility_core.errors import SettingsError
from mobility_core.evaluation import new_records, next_location, translation
from mobility_core.evaluation.result import Evaluation
from mobility_core.files import scratch_folder
from mobility_core.models.store import SavedModel
from mobility_core.remote import is_address
from mobility_core.traces.linking import link
from mobility_core.traces.settings import Pair, Translation

log = logging.getLogger(__name__)

_MIN_PARTIES = 5  # resampling fewer gives intervals that are far too narrow, and for one party of no width


def evaluate(
    models: ModelLike | Iterable[ModelLike],
    events: TableLike | Data | None = None,
    cells: TableLike | None = None,
    *,
    pair: Sequence[str] | None = None,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """A row of figures for each model: of next location, or with `pair`, of translation.

    With `events`, which are raw records or a result of `prepare`, the figures are of all their examples. Without, they
    are of the test examples of the data that the models were fitted to, and `pair` may stand in second place.
    The result's `attrs` hold the tables by stratum, and with `events` also `notes`, which are logged too.
    """
    if isinstance(models, Mapping):
        raise SettingsError("Give the models as a list, such as list(models.values()). Each row has its model's name.")
    given = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    if not given:
        raise SettingsError("Give one model or more.")
    if pair is None and _is_pair(events, given):
        pair, events = events, None
    is_raw = events is not None and not isinstance(events, Data)
    if not is_raw and (cells is not None or input):
        raise SettingsError("`cells` and `input` go with raw events. Give those too, or leave the two out.")

    trained = [TrainedModel.of(model) for model in given]
    by_name = _by_distinct_name(model.saved for model in trained)
    pair = pair or _own_pair(by_name.values())
    if not pair:
        _require_predictors(by_name.values())
    if events is None:
        return _as_frame(_on_test_split(_shared_data(given), by_name, pair))

    with scratch_folder("evaluation") as work:
        if isinstance(events, Data):
            records = from_prepared(events, work)
        else:
            records = from_raw(trained, events, cells, input, work)
        table = _as_frame(_on_new_records(records, by_name, pair))
        table.attrs["notes"] = records.notes + new_records.overlap_notes(records.dataset, by_name)
    for note in table.attrs["notes"]:
        log.warning(note)
    return table


def _is_pair(second: object, models: Sequence[ModelLike]) -> TypeGuard[Sequence[str]]:
    """Two words are a pair of groups if the models' data has linked them, or if neither names a file."""
    match second:
        case [str(source), str(target)]:
            linked = [pair for model in models if isinstance(model, Fitted) for pair in model.data.links.pairs]
            names_a_file = any(is_address(word) or Path(word).suffix or Path(word).exists() for word in second)
            return (source, target) in linked or not names_a_file
    return False


def _on_test_split(data: Data, models: Mapping[str, SavedModel], pair: Sequence[str] | None) -> Evaluation:
    min_count = data.settings.privacy.min_count
    if not pair:
        return next_location.evaluate(data.dataset, models, min_count)
    linked_pair = match_linked_pair(data, pair)
    _require_translators(models.values(), linked_pair)
    return translation.evaluate_translation(data.dataset, data.links, linked_pair, models, min_count)


def _on_new_records(records: NewRecords, models: Mapping[str, SavedModel], pair: Sequence[str] | None) -> Evaluation:
    dataset = records.dataset
    min_count = records.settings.privacy.min_count
    if not pair:
        return new_records.evaluate_next_location(dataset, models, min_count)
    [matched] = dataset.match_pairs([pair])
    _require_translators(models.values(), matched)
    to_link = Translation(pairs=(matched,), horizon=records.settings.translation.horizon)
    links = link(dataset, to_link, dataset.folder / "links")
    return new_records.evaluate_translation(dataset, links, matched, models, min_count)


def _as_frame(result: Evaluation) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(result.summary, orient="index").rename_axis("model")
    by_stratum = result.tables
    if result.parties < _MIN_PARTIES:
        table = _without_intervals(table)
        by_stratum = {name: _without_intervals(rows) for name, rows in by_stratum.items()}
    table.attrs = {name: rows.to_dict("list") for name, rows in by_stratum.items()}
    return table


def _without_intervals(table: pd.DataFrame) -> pd.DataFrame:
    bounds = table.filter(regex=r"(^|_)(low|high)$").columns
    return table.assign(**dict.fromkeys(bounds, np.nan))


def _shared_data(models: Sequence[ModelLike]) -> Data:
    """The data that all the models were fitted to."""
    fitted = [model for model in models if isinstance(model, Fitted)]
    if len(fitted) < len(models):
        raise SettingsError("A saved model has no test examples with it. Give records too: evaluate(models, events).")
    distinct_data = {model.data for model in fitted}
    if len(distinct_data) > 1:
        raise SettingsError(
            "Give models that were all trained on the same result of `prepare`, or give new records to compare them "
            "on: evaluate(models, events)."
        )
    return distinct_data.pop()


def _by_distinct_name(models: Iterable[SavedModel]) -> dict[str, SavedModel]:
    """The models by name. A name that comes again gets the model's place in the list, as in `lstm (2)`."""
    by_name: dict[str, SavedModel] = {}
    for place, saved in enumerate(models, start=1):
        name = f"{saved.name} ({place})" if saved.name in by_name else saved.name
        by_name[name] = saved
    return by_name


def _own_pair(models: Iterable[SavedModel]) -> Pair | None:
    """The groups of the first model that was fitted to a pair."""
    return next((saved.pair for saved in models if saved.pair), None)


def _require_predictors(models: Iterable[SavedModel]) -> None:
    for saved in models:
        if not saved.entry.predicts:
            raise SettingsError(f"This {saved.name} is not a model of next location.")


def _require_translators(models: Iterable[SavedModel], pair: Pair) -> None:
    for saved in models:
        serves_the_pair = saved.pair == pair if saved.pair else set(pair) <= set(saved.domain.groups)
        if not saved.entry.translates or not serves_the_pair:
            raise SettingsError(f"This {saved.name} is not a model of the pair {pair}.")

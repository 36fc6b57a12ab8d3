"""Models' figures, side by side."""

from collections.abc import Iterable, Sequence

import pandas as pd

from mobility_core.api.preparing import Data, match_linked_pair
from mobility_core.api.training import Fitted
from mobility_core.errors import SettingsError
from mobility_core.evaluation import next_location, translation
from mobility_core.models.store import SavedModel
from mobility_core.traces.settings import Pair


def evaluate(models: Iterable[Fitted], pair: Sequence[str] | None = None) -> pd.DataFrame:
    """A row of test figures for each model: of next location, or with `pair`, of translation.

    The tables by stratum are in the result's `attrs`.
    """
    fitted = list(models)
    data = _shared_data(fitted)
    min_count = data.settings.privacy.min_count
    models_by_name = _by_distinct_name(model.saved for model in fitted)
    if pair:
        linked_pair = match_linked_pair(data, pair)
        _require_translators(models_by_name.values(), linked_pair)
        result = translation.evaluate_translation(data.dataset, data.links, linked_pair, models_by_name, min_count)
    else:
        _require_predictors(models_by_name.values())
        result = next_location.evaluate(data.dataset, models_by_name, min_count)
    table = pd.DataFrame.from_dict(result.summary, orient="index").rename_axis("model")
    table.attrs = {name: rows.to_dict("list") for name, rows in result.tables.items()}
    return table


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

"""A model's answers for raw records, as frames."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mobility_core.api.tables import TableLike, as_sources
from mobility_core.api.training import Fitted
from mobility_core.records.settings import Input
from mobility_core.remote import local_input
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LATEST, AsOf
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import Records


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
        as_sources(events) as event_sources,
        as_sources(cells) as cell_sources,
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

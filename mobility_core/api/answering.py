"""A model's answers for raw records, as frames."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.api.ids import as_given
from mobility_core.api.loading import ModelLike, load
from mobility_core.api.tables import TableLike, ZonesLike, as_sources, as_zones
from mobility_core.files import scratch_folder
from mobility_core.records.settings import Input
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LATEST, AsOf
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import Records

log = logging.getLogger(__name__)

_NULLABLE_INTEGERS = {pa.int32(): pd.Int64Dtype()}  # else a row with no answer would turn its column into floats


class ForecastWithFlows(NamedTuple):
    devices: pd.DataFrame  # by location or zone
    flows: pd.DataFrame  # between them


def score(
    model: ModelLike,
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
    with _question(model, events, cells, as_of, input) as question:
        out = question.folder / "predictions.parquet"
        outcome = predictions.score(question.bundle, question.records, out, top, horizon, next_place)
        return _with_outcome(question.read_user_rows(out), outcome)


def translate(
    model: ModelLike,
    events: TableLike,
    cells: TableLike | None = None,
    *,
    to_group: str,
    from_group: str | None = None,
    with_source: bool = False,
    as_of: AsOf = LATEST,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Each user's latest whole window, as `to_group` would travel it. `with_source` puts the window itself beside."""
    with _question(model, events, cells, as_of, input) as question:
        out = question.folder / "translations.parquet"
        outcome = translations.translate(
            question.bundle, question.records, out, to_group, from_group, with_source=with_source
        )
        return _with_outcome(question.read_user_rows(out), outcome)


def forecast(
    model: ModelLike,
    events: TableLike,
    cells: TableLike | None = None,
    horizon: int = 1,
    by_group: bool = False,
    zones: ZonesLike | None = None,
    *,
    zone_name: str | None = None,
    flows: bool = False,
    as_of: AsOf = LATEST,
    input: Mapping[str, Any] | None = None,
) -> pd.DataFrame | ForecastWithFlows:
    """The expected devices by location or zone, in each of the `horizon` steps after a moment.

    With `flows`, the result is two frames: the devices, and the expected flows between the locations or zones.
    """
    from mobility_core.forecast import crowds  # slow to import, and only this function needs it

    with as_zones(zones) as zone_source, _question(model, events, cells, as_of, input) as question:
        out = question.folder / "forecast.parquet"
        flows_out = question.folder / "flows.parquet" if flows else None
        outcome = crowds.forecast(
            question.bundle, question.records, out, horizon, by_group, zone_source, flows_out, zone_name=zone_name
        )
        devices = _with_outcome(_read(out), outcome)
        return ForecastWithFlows(devices=devices, flows=_read(flows_out)) if flows_out else devices


def changed_input(trained: Input, changes: Mapping[str, Any] | None) -> Input:
    """What the reader found in the training data is left open, since scoring reuses it only for the same columns."""
    if not changes:
        return trained
    settings = trained.model_dump(exclude={"date_order", "clock_format", "group_codes"})
    return Input.parse(settings | dict(changes), prefix="input")


@dataclass(frozen=True)
class _Question:
    """A model and the records that it is to answer for."""

    bundle: Bundle
    records: Records
    input: Input  # how the records are read
    folder: Path  # for the files of answers

    def read_user_rows(self, file: Path) -> pd.DataFrame:
        rows = _read(file)
        return rows.assign(user_id=as_given(rows["user_id"], self.records.events, self.input))


@contextmanager
def _question(
    model: ModelLike, events: TableLike, cells: TableLike | None, as_of: AsOf, input_changes: Mapping[str, Any] | None
) -> Iterator[_Question]:
    """Its folder, and the copies of remote files, last until the block ends."""
    bundle = load(model)
    input = changed_input(bundle.settings.input, input_changes)
    with (
        as_sources(events) as event_sources,
        as_sources(cells) as cell_sources,
        scratch_folder("answers") as folder,
    ):
        records = Records(event_sources, cell_sources, input, as_of=as_of)
        yield _Question(bundle=bundle, records=records, input=input, folder=folder)


def _read(file: Path) -> pd.DataFrame:
    rows: pd.DataFrame = pq.read_table(file).to_pandas(types_mapper=_NULLABLE_INTEGERS.get)
    return rows


def _with_outcome(rows: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """The rows with the outcome in their `attrs`. What is wrong with the feed is logged too."""
    for note in outcome.feed:
        log.warning(note)
    moment = outcome.as_of and outcome.as_of.isoformat()  # as text, since `to_parquet` stores the attrs as JSON
    rows.attrs = asdict(outcome) | {"as_of": moment}
    return rows

"""The period in which each row of a cell table is valid."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Bools, Ints
from mobility_core.records import times, values
from mobility_core.records.cell_history import BEGINNING, END
from mobility_core.records.positions import ColumnsByRole
from mobility_core.records.settings import DateOrder, Input

_OPEN_ENDED = r"(?i)^([-0/.: ]*|-?infinity)$"
"""An empty field, `0000-00-00`, or PostgreSQL's infinity."""


class Periods(NamedTuple):
    """Half-open, in seconds since 1970."""

    start: Ints
    stop: Ints
    is_usable: Bools  # both dates could be read, and the first comes before the second


def read_periods(columns: ColumnsByRole, rows: int, input: Input, order: DateOrder | None, file: str) -> Periods:
    """`order` is that of the events' dates. It serves where the table's own dates fit both orders."""
    order = _date_order(columns, input, order, file)
    start = np.full(rows, BEGINNING)
    stop = np.full(rows, END)
    is_readable = np.ones(rows, bool)
    if "valid_from" in columns:
        micros = _read_dates(columns["valid_from"], input, order)
        is_open = _is_open_ended(columns["valid_from"])
        start = np.where(is_open, BEGINNING, _seconds(micros))
        is_readable &= is_open | (micros != times.NO_TIME)
    if "valid_to" in columns:
        micros = _read_dates(columns["valid_to"], input, order)
        is_open = _is_open_ended(columns["valid_to"])
        stop = np.where(is_open, END, _seconds(_just_after(micros, input.clock_zone)))
        is_readable &= is_open | (micros != times.NO_TIME)
    return Periods(start=start, stop=stop, is_usable=is_readable & (start < stop))


def _date_order(columns: ColumnsByRole, input: Input, events_order: DateOrder | None, file: str) -> DateOrder | None:
    evidence = Counter[str]()
    for role in columns.keys() & {"valid_from", "valid_to"}:
        _, shown = times.read_times(columns[role], input.clock_zone)
        evidence += shown
    around = Counter[str]([events_order] if events_order else [])
    return times.settle_order(evidence, around, input, file)


def _read_dates(columns: Sequence[pa.ChunkedArray], input: Input, order: DateOrder | None) -> Ints:
    """Microseconds since 1970. `input.time_format` is meant for the events, so a table need not follow it."""
    micros, _ = times.read_times(columns, input.clock_zone, order)
    if not input.time_format:
        return micros
    formatted, _ = times.read_times(columns, input.clock_zone, pattern=input.time_format)
    return np.where(formatted == times.NO_TIME, micros, formatted)


def _is_open_ended(columns: Sequence[pa.ChunkedArray]) -> Bools:
    date, *_ = columns  # a time of day may follow
    codes, texts = values.ids([date])
    return values.matches(texts.fill_null(""), _OPEN_ENDED)[codes]


def _just_after(last: Ints, zone: str) -> Ints:
    """The first moment outside a period. One that ends at midnight includes that whole day."""
    local = times.to_local(last, zone)
    is_midnight = local % times.DAY == 0
    return np.where(is_midnight, times.to_utc(local + times.DAY, zone), last + times.SECOND)


def _seconds(micros: Ints) -> Ints:
    return np.clip(micros // times.SECOND, BEGINNING, END)

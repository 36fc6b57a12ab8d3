"""Times that are written as text. Arrow parses ISO 8601, and DuckDB's strptime every other spelling."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import NOT_FOUND, Bools, Ints
from mobility_core.records import values
from mobility_core.records.settings import DateOrder
from mobility_core.records.times.spellings import Spelling, any_spelling, spelling_of
from mobility_core.records.times.units import DAY, HOUR, NO_TIME, as_micros

if TYPE_CHECKING:
    import duckdb

_EXCESS_DIGITS = r"([.,]\d{6})\d+"
"""The digits of a fraction beyond the microseconds."""


class WrittenTimes(NamedTuple):
    micros: Ints
    """In UTC where the text has an offset, as on the clock where it has none, and `NO_TIME` where it is no time."""
    is_local: Bools
    date_orders: Counter[str]
    """The rows that fit only `day_first`, only `month_first`, or `both` with different results."""


def read_iso(texts: pa.Array) -> WrittenTimes | None:
    """The usual case, which Arrow reads at once: nothing but ISO 8601, and an offset on every row or on none."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts.slice(0, 1).cast(pa.timestamp("us", zone))  # a cast fails slowly, so try it on one row first
            micros = as_micros(texts.cast(pa.timestamp("us", zone)))
            return WrittenTimes(micros=micros, is_local=np.full(len(texts), zone is None), date_orders=Counter())
    return None


def read_spellings(texts: pa.Array, order: DateOrder | None) -> WrittenTimes:
    """Trimmed texts in any mix of spellings. With no `order`, the day comes first."""
    spellings, spelling_of_row = _find_spellings(texts, order)
    is_local = np.zeros(len(texts), bool)
    if not spellings:
        return WrittenTimes(micros=np.full(len(texts), NO_TIME), is_local=is_local, date_orders=Counter())
    if any(spelling.has_excess_digits for spelling in spellings):
        texts = pc.replace_substring_regex(texts, _EXCESS_DIGITS, r"\1")
    parsed = _strptime(texts, spellings, spelling_of_row)
    micros = parsed.micros.copy()
    is_time = micros != NO_TIME
    is_ambiguous = np.zeros(len(texts), bool)
    for number, spelling in enumerate(spellings):
        rows = is_time & (spelling_of_row == number)
        if spelling.is_local:
            is_local |= rows
        if spelling.other_format:
            is_ambiguous |= rows
        if spelling.shift or spelling.half:
            micros[rows] += spelling.shift + _twelve_hour_shift(micros[rows], spelling.half)
    date_orders = _count_orders(parsed, is_ambiguous, order or "day_first")
    return WrittenTimes(micros=micros, is_local=is_local, date_orders=date_orders)


def _find_spellings(texts: pa.Array, order: DateOrder | None) -> tuple[list[Spelling], Ints]:
    """The spellings that occur, and for each row the index of its own or NOT_FOUND.

    The first row that is left names a spelling, which then takes all its rows at once.
    """
    spellings: list[Spelling] = []
    spelling_of_row = np.full(len(texts), NOT_FOUND, np.int32)
    rows = np.arange(len(texts))
    while len(rows):
        if spelling := spelling_of(texts[0].as_py() or "", order):
            is_done = values.matches(texts, spelling.pattern)
            spelling_of_row[rows[is_done]] = len(spellings)
            spellings.append(spelling)
        else:
            is_done = ~values.matches(texts, any_spelling())
        is_done[0] = True  # so that the loop ends even if Python and Arrow disagree about a pattern
        rows = rows[~is_done]
        texts = texts.filter(~is_done)
    return spellings, spelling_of_row


class _Strptimed(NamedTuple):
    micros: Ints
    fits_only_other_order: Bools


def _strptime(texts: pa.Array, spellings: Sequence[Spelling], spelling_of_row: Ints) -> _Strptimed:
    """One query for all the spellings, because a query takes longer than the rows of a small file."""
    time = _parsing_sql([spelling.format for spelling in spellings])
    other_time = _parsing_sql([spelling.other_format for spelling in spellings])
    query = f"""
        SELECT coalesce(epoch_us({time}), {NO_TIME}) AS micros,
            CASE WHEN micros = {NO_TIME} THEN {other_time} IS NOT NULL ELSE false END AS fits_only_other_order
        FROM written"""
    with _database().cursor() as cursor:
        cursor.register("written", pa.table({"text": texts, "spelling": spelling_of_row}))
        columns = cursor.execute(query).fetchnumpy()
    return _Strptimed(np.asarray(columns["micros"]), np.asarray(columns["fits_only_other_order"]))


def _parsing_sql(formats: Sequence[str | None]) -> str:
    """An expression that parses each `text` with the format that its `spelling` indexes."""
    from mobility_core.execution.sql import literal

    cases = []
    for number, format in enumerate(formats):
        if format:
            cases.append(f"WHEN {number} THEN try_strptime(text, {literal(format)})")
    return f"CASE spelling {' '.join(cases)} END" if cases else "NULL"


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    """Empty, and with no threads of its own. Each call opens a cursor, which is much quicker than a database."""
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _twelve_hour_shift(micros: Ints, half: str | None) -> Ints | int:
    """Unlike strptime's `%p`, this also takes 14:30 PM and 00:30 AM, which some exports have."""
    if half is None:
        return 0
    hour = micros % DAY // HOUR
    if half == "pm":
        return np.where(hour < 12, 12 * HOUR, 0)
    return np.where(hour == 12, -12 * HOUR, 0)


def _count_orders(parsed: _Strptimed, is_ambiguous: Bools, order: DateOrder) -> Counter[str]:
    """The rows that are `is_ambiguous` were read in `order`. They fit the other one too if their day can be a month."""
    other_order = "month_first" if order == "day_first" else "day_first"
    counts = Counter({other_order: int(parsed.fits_only_other_order.sum())})
    if is_ambiguous.any():
        days = parsed.micros[is_ambiguous] // DAY
        rows = np.bincount(days - days.min())
        dates = pa.array(np.arange(days.min(), days.max() + 1).astype("M8[D]"))
        day = pc.day(dates).to_numpy()
        month = pc.month(dates).to_numpy()
        counts[order] = int(rows[day > 12].sum())
        counts["both"] = int(rows[(day <= 12) & (day != month)].sum())
    return counts

"""Times that are written as text. Each spelling is turned into a strptime format, and DuckDB parses its rows."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Ints
from mobility_core.records import values
from mobility_core.records.settings import DateOrder
from mobility_core.records.times.units import DAY, HOUR, MINUTE, NO_TIME, as_micros

if TYPE_CHECKING:
    import duckdb


class Field(NamedTuple):
    """A part of a time that varies from row to row."""

    pattern: str
    directive: str


FIELDS = {
    "year": Field(r"\d{4}", "%Y"),
    "month": Field(r"\d\d?", "%m"),
    "day": Field(r"\d\d?", "%d"),
    "day_or_month": Field(r"\d\d?", "%d"),
    "month_or_day": Field(r"\d\d?", "%m"),
    "compact_month": Field(r"\d\d", "%m"),
    "compact_day": Field(r"\d\d", "%d"),
    "month_name": Field("(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", "%b"),
    "hour": Field(r"(?:[01]?\d|2[0-3])", "%H"),
    "compact_hour": Field(r"(?:[01]\d|2[0-3])", "%H"),
    "minute": Field(r"\d\d", "%M"),
    "second": Field(r"[0-5]\d", "%S"),
    "fraction": Field(r"\d{1,6}", "%f"),
    "compact_fraction": Field(r"\d{3,6}", "%f"),
}
# In these patterns, <name> stands for a field. All other text becomes literal text in the format.
_MONTH_NAME = r"<month_name>[a-z]{0,6}\.?"
_WEEKDAY = r"(?:[a-z]{3},? )?"
_DATES = (
    r"<year>[-/.]<month>[-/.]<day>",
    r"<year><compact_month><compact_day>",
    r"<day_or_month>[-/.]<month_or_day>[-/.]<year>",
    rf"{_WEEKDAY}<day>[- /]?{_MONTH_NAME}[- /]?<year>",
    rf"{_WEEKDAY}{_MONTH_NAME} <day>,? <year>",
)
_SECOND = r"(?:<second>|(?P<leap_second>60))"
_CLOCKS = (
    rf"(?:[t_:-]|,? +)<hour>[:.]<minute>(?:[:.]{_SECOND}(?:[.,]<fraction>(?P<excess>\d+)?)?)?",
    rf"[t_ -]?<compact_hour><minute>(?:{_SECOND}(?:[.,]?<compact_fraction>(?P<excess>\d+)?)?)?",
    r"(?:[t_:-]|,? +)?(?P<end_of_day>24)(?:[:.]?00){1,2}(?:[.,]?0+)?",
    r"[t ]<hour>",
    r"[t_-]?<compact_hour>",
    r"",
)
_ZONE = (
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<offset_hours>[01]?\d|2[0-3])(?::?(?P<offset_minutes>\d\d))?)?(?:\[[\w/+-]+\])?"
)
_EXCESS_DIGITS = r"([.,]\d{6})\d+"
"""The digits of a fraction beyond the microseconds."""


class WrittenTimes(NamedTuple):
    micros: Ints
    """In UTC where the text has an offset, as on the clock where it has none, and `NO_TIME` where it is no time."""
    is_local: Bools
    date_orders: Counter[str]
    """The rows that fit only `day_first`, only `month_first`, or `both` with different results."""


@dataclass(frozen=True)
class Spelling:
    """One way to write a time."""

    pattern: str
    """The regular expression for its rows."""
    format: str
    """With the day first, where it could also be the month."""
    is_ambiguous: bool
    has_excess_digits: bool
    half: str | None
    """`am` or `pm`."""
    is_local: bool
    shift: int
    """What its literal text adds to the time: minus the offset from UTC, a day for 24:00 or a minute for :60."""


def read_iso(texts: pa.Array) -> WrittenTimes | None:
    """The usual case, which Arrow reads at once: nothing but ISO 8601, and an offset on every row or on none."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts.slice(0, 1).cast(pa.timestamp("us", zone))  # a cast fails slowly, so try it on one row first
            micros = as_micros(texts.cast(pa.timestamp("us", zone)))
            return WrittenTimes(micros=micros, is_local=np.full(len(texts), zone is None), date_orders=Counter())
    return None


def read_spellings(texts: pa.Array, order: DateOrder | None) -> WrittenTimes:
    """Tidy texts in any mix of spellings. With no `order`, the day comes first."""
    times = WrittenTimes(np.full(len(texts), NO_TIME), is_local=np.zeros(len(texts), bool), date_orders=Counter())
    rows = np.arange(len(texts))
    while len(rows):
        if spelling := spelling_of(texts[0].as_py() or ""):
            is_done = values.matches(texts, spelling.pattern)
            micros, date_orders = _read(texts.filter(is_done), spelling, order)
            times.micros[rows[is_done]] = micros
            times.is_local[rows[is_done]] = spelling.is_local
            times.date_orders.update(date_orders)
        else:
            is_done = ~values.matches(texts, _any_spelling())
        is_done[0] = True  # so that the loop ends even if Python and Arrow disagree about a pattern
        rows = rows[~is_done]
        texts = texts.filter(~is_done)
    return times


def spelling_of(text: str) -> Spelling | None:
    attempts = (re.fullmatch(grammar, text, re.ASCII | re.IGNORECASE) for grammar in _grammars())
    match = next(filter(None, attempts), None)
    if match is None:
        return None
    parts = {name: part for name, part in match.groupdict().items() if part}
    pattern = ""
    format = ""
    end = 0
    for name in sorted(parts.keys() & {*FIELDS, "excess"}, key=match.start):
        field = FIELDS.get(name, Field(r"\d+", ""))
        literal = text[end : match.start(name)]
        pattern += re.escape(literal) + field.pattern
        format += literal + field.directive
        end = match.end(name)
    return Spelling(
        pattern=f"^{pattern}{re.escape(text[end:])}$",
        format=format + text[end:],
        is_ambiguous="day_or_month" in parts,
        has_excess_digits="excess" in parts,
        half=parts["half"].lower() if "half" in parts else None,
        is_local="utc" not in parts and "sign" not in parts,
        shift=_shift(parts),
    )


def _shift(parts: dict[str, str]) -> int:
    offset = int(parts.get("offset_hours", 0)) * HOUR + int(parts.get("offset_minutes", 0)) * MINUTE
    shift = offset if parts.get("sign") == "-" else -offset
    if "end_of_day" in parts:
        shift += DAY
    if "leap_second" in parts:
        shift += MINUTE
    return shift


def _read(texts: pa.Array, spelling: Spelling, order: DateOrder | None) -> tuple[Ints, Counter[str]]:
    """The times of texts that all have one spelling, and what they show about the order of day and month."""
    if spelling.has_excess_digits:
        texts = pc.replace_substring_regex(texts, _EXCESS_DIGITS, r"\1")
    micros = _strptime(texts, spelling.format)
    date_orders = Counter[str]()
    if spelling.is_ambiguous:
        month_first_format = re.sub(r"%d(.)%m", r"%m\1%d", spelling.format)
        month_first = _strptime(texts, month_first_format)
        date_orders = _count_orders(day_first=micros, month_first=month_first)
        if order == "month_first":
            micros = month_first
    shift = spelling.shift + _twelve_hour_shift(micros, spelling.half)
    return np.where(micros == NO_TIME, NO_TIME, micros + shift), date_orders


def _count_orders(day_first: Ints, month_first: Ints) -> Counter[str]:
    fits_day_first = day_first != NO_TIME
    fits_month_first = month_first != NO_TIME
    return Counter(
        day_first=int(np.sum(fits_day_first & ~fits_month_first)),
        month_first=int(np.sum(fits_month_first & ~fits_day_first)),
        both=int(np.sum(fits_day_first & fits_month_first & (day_first != month_first))),
    )


def _twelve_hour_shift(micros: Ints, half: str | None) -> Ints | int:
    """Unlike strptime's `%p`, this also takes 14:30 PM and 00:30 AM, which some exports have."""
    if half is None:
        return 0
    hour = micros % DAY // HOUR
    if half == "pm":
        return np.where(hour < 12, 12 * HOUR, 0)
    return np.where(hour == 12, -12 * HOUR, 0)


def _strptime(texts: pa.Array, format: str) -> Ints:
    with _database().cursor() as cursor:
        cursor.register("texts", pa.table({"text": texts}))
        parsed = cursor.sql("SELECT try_strptime(text, ?) AS time FROM texts", params=[format]).to_arrow_table()
    return as_micros(parsed["time"])


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    """Empty, and with no threads of its own. Each call opens a cursor, which is much quicker than a database."""
    import duckdb

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


@cache
def _grammars() -> list[str]:
    """One pattern for each kind of date with each kind of clock."""
    return [_with_fields(date + clock + _ZONE) for date in _DATES for clock in _CLOCKS]


@cache
def _any_spelling() -> str:
    pattern = _with_fields(f"(?i)^(?:{'|'.join(_DATES)})(?:{'|'.join(_CLOCKS)}){_ZONE}$")
    return re.sub(r"\?P<\w+>", "?:", pattern)


def _with_fields(pattern: str) -> str:
    for name, field in FIELDS.items():
        pattern = pattern.replace(f"<{name}>", f"(?P<{name}>{field.pattern})")
    return pattern

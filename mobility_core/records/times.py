"""Times in their many spellings, as microseconds since 1970 in UTC.

Texts that differ only in their digits share a shape, such as `00/00/0000 00:00`. Each shape is matched once, and the
digits of all its rows are then read as arrays, so that every spelling is quick.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Array, Bools, Floats, Ints
from mobility_core.errors import DataError
from mobility_core.records import values
from mobility_core.records.settings import DateOrder, Input

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NO_TIME = np.iinfo(np.int64).min
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NAME = rf"(?P<name>{'|'.join(MONTHS)})[a-z]*\.?"
_DATES = (
    r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    r"(?P<first>00?)[-/.](?P<second>00?)[-/.](?P<year>0000)",
    rf"(?:[a-z]{{3}},? )?(?P<day>00?)[- /]?{_NAME}[- /]?(?P<year>0000)",
    rf"(?:[a-z]{{3}},? )?{_NAME} (?P<day>00?),? (?P<year>0000)",
)
_CLOCKS = (
    r"(?:[t_:-]|,? +)(?P<h>00?)[:.](?P<m>00)(?:[:.](?P<s>00)(?:[.,](?P<fraction>0{1,6})0*)?)?",
    r"[t_ -]?(?P<h>00)(?P<m>00)(?:(?P<s>00)(?:[.,]?(?P<fraction>0{3,6})0*)?)?",
    r"(?:[t ](?P<h>00))?",
)
_ZONE = r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_h>00?)(?::?(?P<zone_m>00))?)?(?:\[.+\])?"


def read_times(
    columns: Sequence[pa.ChunkedArray], zone: str, order: DateOrder | None = None, pattern: str | None = None
) -> tuple[Ints, Counter[str]]:
    """The time of each row or `NO_TIME`, and what the rows say about the order of day and month.

    The second result counts the rows that fit only `day_first`, only `month_first`, or `both` with different results.
    """
    column = values.plain(columns[0]) if len(columns) == 1 else joined_text(columns)
    evidence: Counter[str] = Counter()
    if pa.types.is_temporal(column.type):
        aware = getattr(column.type, "tz", None) is not None
        micros = _micros(column.cast(pa.timestamp("us", "UTC" if aware else None), safe=False))
        return micros if aware else to_utc(micros, zone), evidence
    if pattern:
        codes, texts = values.labels([column])
        micros = _micros(
            pa.array(pd.to_datetime(texts.to_pandas(), format=pattern, errors="coerce", utc=True).dt.as_unit("us"))
        )
        return (micros if "%z" in pattern.lower() else to_utc(micros, zone))[codes], evidence
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = values.numbers(column)
        if not (np.abs(numbers) >= 1e16).any():  # or else a float would lose digits
            micros, is_local = _from_numbers(numbers)
            return _localize(np.where(np.isnan(numbers), NO_TIME, micros), is_local, zone), evidence
        column = values.as_text(column)
    pieces = [
        _from_text(piece, order, evidence) for piece in column.cast(pa.string()).chunks or [pa.array([], "string")]
    ]
    micros, is_local = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    return _localize(micros, is_local, zone), evidence


def _localize(micros: Ints, is_local: Bools, zone: str) -> Ints:
    return np.where(is_local, to_utc(micros, zone), micros) if is_local.any() else micros


def joined_text(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A date and a time of day, and perhaps an offset, as one text."""
    parts = []
    for at, column in enumerate(columns):
        codes, texts = values.labels([column])
        if at == 0 and len(columns) > 1:
            texts = pc.replace_substring_regex(texts, r"[ T]00:00:00(\.0*)?$", "")
        elif at == 1 and (digits := values.matches(texts, r"^\d{1,6}$")).any():  # 93000 has lost its first zero
            width = 6 if values.matches(texts, r"^\d{5,6}$").any() else 4
            texts = pc.if_else(digits, pc.utf8_lpad(texts, width, "0"), texts)
        parts.append(texts.take(codes))
    return pa.chunked_array([pc.binary_join_element_wise(*parts, " ")])


def to_utc(local: Ints, zone: str) -> Ints:
    """Clock times in UTC. In the repeated and the missing hour, the offset is the one before the change."""
    return _shift(local, zone, to_local=False)


def to_local(utc: Ints, zone: str) -> Ints:
    return _shift(utc, zone, to_local=True)


def _shift(micros: Ints, zone: str, to_local: bool) -> Ints:
    codes, quarters = values.encoded(pa.array(micros // (15 * MINUTE)))  # clocks change on a quarter of an hour
    offsets = np.array([_offset(zone, quarter * 900, to_local) for quarter in quarters.to_numpy().tolist()], np.int64)
    return micros + (offsets if to_local else -offsets)[codes]


@lru_cache(2**17)
def _offset(zone: str, seconds: int, in_utc: bool) -> int:
    if not -6e10 < seconds < 2.5e11:  # the years that datetime has
        return 0
    info = ZoneInfo(zone)
    moment = datetime(1970, 1, 1, tzinfo=UTC if in_utc else info) + timedelta(seconds=seconds)
    return (moment.astimezone(info).utcoffset() or timedelta()) // timedelta(microseconds=1)


def settle_order(evidence: Counter[str], around: Counter[str], input: Input, file: str) -> DateOrder | None:
    """The order of day and month in a file, from its own dates, the setting, or the files `around` it."""
    if not evidence.total():
        return None
    own = _shown_order(evidence)
    if own and evidence[own] * 100 >= evidence.total():  # fewer may be slips
        return own
    if order := input.date_order or _shown_order(around) or own:
        return order
    cause = "mixes both orders" if evidence["day_first"] else "fits both orders"
    raise DataError(
        f"{file}: dates such as 03/04/2024 can be day-first or month-first, and the file {cause}. "
        "In params.yaml, set input.date_order to day_first or month_first."
    )


def _shown_order(evidence: Counter[str]) -> DateOrder | None:
    day, month = evidence["day_first"], evidence["month_first"]
    return "day_first" if day > 10 * month else "month_first" if month > 10 * day else None


def _micros(stamps: pa.Array) -> Ints:
    micros: Ints = stamps.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return micros


def _from_text(texts: pa.Array, order: DateOrder | None, evidence: Counter[str]) -> tuple[Ints, Bools]:
    """The times as written, and whether each is a local time."""
    for zone in (None, "UTC"):  # Arrow reads ISO times, if all have an offset or none has
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp("us", zone))  # a cast fails slowly, so try it on one first
            return _micros(texts.cast(pa.timestamp("us", zone))), np.full(len(texts), zone is None)
    texts = values.tidy(texts, "NFKC").fill_null("")
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    letters = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    digits = letters - np.uint8(ord("0"))
    zeroed = letters - digits * (digits < 10)
    codes, shapes = values.encoded(pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(zeroed)))
    micros, is_local = np.full(len(texts), NO_TIME), np.zeros(len(texts), bool)
    by_shape = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    spellings = [re.compile(date + clock + _ZONE, re.ASCII | re.IGNORECASE) for date in _DATES for clock in _CLOCKS]
    for shape, rows in zip(shapes.to_pylist(), by_shape, strict=False):
        if re.fullmatch(r"-?0+([.,]0+)?([eE]\+?0+)?", shape) and shape != "0" * 17:
            micros[rows], is_local[rows] = _from_numbers(values.numbers(texts.take(rows)))
        elif match := next(filter(None, (spelling.fullmatch(shape) for spelling in spellings)), None):
            micros[rows] = _from_digits(match, digits, offsets[rows], order, evidence)
            is_local[rows] = not (match["utc"] or match["sign"])
    return micros, is_local


def _from_digits(
    match: re.Match[str], digits: Array, starts: Ints, order: DateOrder | None, evidence: Counter[str]
) -> Ints:
    words = {key: text.lower() for key, text in match.groupdict().items() if text}

    def number(key: str) -> Ints:
        total = np.zeros(len(starts), np.int64)
        for at in range(*match.span(key)) if key in words else ():
            total = total * 10 + digits[at:][starts]
        return total

    hour = number("h")
    if "half" in words:
        hour = np.where(hour > 12, hour, hour % 12 + 12 * (words["half"] == "pm"))
    clock = _clock(hour, number("m"), number("s"))
    if "first" in words:
        year, first, second = number("year"), number("first"), number("second")
        day_first, month_first = _date(year, second, first), _date(year, first, second)
        evidence["day_first"] += int(((day_first != NO_TIME) & (month_first == NO_TIME)).sum())
        evidence["month_first"] += int(((day_first == NO_TIME) & (month_first != NO_TIME)).sum())
        evidence["both"] += int(((day_first != NO_TIME) & (month_first != NO_TIME) & (first != second)).sum())
        date = month_first if order == "month_first" else day_first
    else:
        month = number("month") + (MONTHS.index(words["name"]) + 1 if "name" in words else 0)
        date = _date(number("year"), month, number("day"))
    fraction = number("fraction") * 10 ** (6 - len(words.get("fraction", "")))
    offset = (number("zone_h") * HOUR + number("zone_m") * MINUTE) * (-1 if words.get("sign") == "-" else 1)
    return np.where(
        (date == NO_TIME) | (clock == NO_TIME) | (abs(offset) >= DAY), NO_TIME, date + clock + fraction - offset
    )


def _from_numbers(number: Floats) -> tuple[Ints, Bools]:
    """By size: a spreadsheet's days, `YYYYMMDD[hhmm[ss]]`, or seconds, milli-, micro- or nanoseconds since 1970."""
    number = np.where(np.abs(number) < 9e18, number, 0)
    unit = np.select([number < 1e11, number < 1e14, number < 1e17], [1e6, 1e3, 1], 1e-3)
    micros = np.rint(np.maximum(number, -1e11) * unit).astype(np.int64)
    is_local = (number > 20_000) & (number < 3e6)
    micros[is_local] = np.rint((number[is_local] - 25_569) * 86_400).astype(np.int64) * SECOND
    for low, high, scale in ((1e7, 1e8, 1e6), (1.9e11, 2.2e11, 100), (1e13, 1e14, 1)):
        if (rows := (number >= low) & (number < high)).any():
            day, time = np.divmod((number[rows] * scale).astype(np.int64), 10**6)
            date = _date(day // 10_000, day // 100 % 100, day % 100)
            clock = _clock(time // 10_000, time // 100 % 100, time % 100)
            micros[rows] = np.where((date == NO_TIME) | (clock == NO_TIME), NO_TIME, date + clock)
            is_local |= rows
    return micros, is_local


def _date(year: Ints, month: Ints, day: Ints) -> Ints:
    months = np.clip((year - 1970) * 12 + month - 1, -24_000, 97_000)
    firsts = np.arange(months.min(), months.max() + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    at = months - months.min()
    days = firsts[at] + day - 1
    return np.where((month >= 1) & (month <= 12) & (day >= 1) & (days < firsts[at + 1]), days * DAY, NO_TIME)


def _clock(hour: Ints, minute: Ints, second: Ints) -> Ints:
    micros = hour * HOUR + minute * MINUTE + second * SECOND
    return np.where((micros <= DAY) & (minute < 60) & (second <= 60), micros, NO_TIME)

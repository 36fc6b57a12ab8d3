"""Times from the one, two or three columns that hold them, whatever their types."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records import values
from mobility_core.records.settings import DateOrder
from mobility_core.records.times.ambiguity import NumberStyle, settle_style
from mobility_core.records.times.clocks import count_clocks, spelled_out
from mobility_core.records.times.numbers import count_kinds, read_numbers
from mobility_core.records.times.patterns import read_pattern
from mobility_core.records.times.spreadsheets import with_calendar_dates
from mobility_core.records.times.texts import WrittenTimes, read_iso, read_spellings
from mobility_core.records.times.units import DAY, NO_TIME, as_micros
from mobility_core.records.times.zones import abbreviations, to_local, to_utc, with_offsets

NUMBER = r"^-?(\d{1,16}|\d{18,})([.,]\d+)?([eE]\+?\d+)?$"
"""Seventeen digits are a compact time with milliseconds, of which a float would lose some."""
LARGEST_EXACT_NUMBER = 1e16
ROUNDED_NUMBER = r"^\d([.,]\d{1,6})?[eE]\+\d+$"
"""Seven digits or fewer, which cannot tell a time to a quarter of an hour."""
MIDNIGHT = r"[ T]00:00(:00(\.0*)?)?$"


class Times(NamedTuple):
    micros: Ints
    """In UTC, or `NO_TIME`."""
    date_orders: Counter[str]
    """The rows that fit only `day_first`, only `month_first`, or `both` with different results."""


@dataclass(frozen=True)
class EventTimes:
    """As `Times`, with all that the account of the rows needs."""

    micros: Ints
    is_rounded: Bools
    """The rows that have no time because a spreadsheet, or too small a type of float, has rounded it."""
    date_orders: Counter[str] = field(default_factory=Counter)
    number_kinds: Counter[str] = field(default_factory=Counter)
    """What the rows show about their `NumberStyle`."""


@dataclass(frozen=True)
class TimeReader:
    zone: str
    """Of the times that have no offset."""
    order: DateOrder | None = None
    pattern: str | None = None
    style: NumberStyle | None = None
    """None: the style that the rows themselves show."""

    def read(self, columns: Sequence[pa.ChunkedArray]) -> EventTimes:
        """From one column, or from a date, a time of day and perhaps an offset."""
        if len(columns) > 1:
            return self._read_parts(columns)
        [column] = map(values.plain, columns)
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return self._read_timestamps(column)
        if pa.types.is_float32(column.type):  # its seven digits leave a time since 1970 up to a minute off
            return EventTimes(np.full(len(column), NO_TIME), is_rounded=~np.isnan(values.numbers(column)))
        if self.pattern:
            return self._read_pattern(column, self.pattern)
        if (numbers := _plain_numbers(column)) is not None:
            return self._read_numbers(numbers)
        return self._read_texts(column.cast(pa.string()))

    def are_dates(self, times: EventTimes) -> bool:
        """Whether no time has a time of day."""
        micros = times.micros[times.micros != NO_TIME]
        if not len(micros) or to_local(micros[:1], self.zone) % DAY:  # the first row nearly always tells
            return False
        return not (to_local(micros, self.zone) % DAY).any()

    def read_with_clock(self, dates: pa.ChunkedArray, clock: pa.ChunkedArray) -> EventTimes:
        """As `read` of both columns, where `pattern` is that of the dates alone."""
        if self.pattern:
            local = to_local(self.read([dates]).micros, self.zone)
            dates = pa.chunked_array([pa.array(local, pa.timestamp("us"), mask=local == NO_TIME)])
        return replace(self, pattern=None).read([dates, clock])

    def _read_parts(self, columns: Sequence[pa.ChunkedArray]) -> EventTimes:
        date, clock, *offset = columns
        dates = values.labels([date])
        dates = dates._replace(values=pc.replace_substring_regex(dates.values, MIDNIGHT, ""))
        clocks = _clocks(clock)
        counts = Counter[str]()
        if not self.pattern:
            counts = count_clocks(clocks)
            dates = dates._replace(values=with_calendar_dates(dates.values))
            clocks = clocks._replace(values=spelled_out(clocks.values, self._style(counts)))
        parts = [dates, clocks, *map(values.texts_of, offset)]
        return replace(self.read([_joined(parts)]), number_kinds=counts)

    def _read_timestamps(self, column: pa.ChunkedArray) -> EventTimes:
        has_zone = getattr(column.type, "tz", None) is not None
        micros = as_micros(column.cast(pa.timestamp("us", "UTC" if has_zone else None), safe=False))
        return EventTimes(micros if has_zone else to_utc(micros, self.zone), is_rounded=np.zeros(len(column), bool))

    def _read_pattern(self, column: pa.ChunkedArray, pattern: str) -> EventTimes:
        codes, texts = values.labels([column])
        micros = read_pattern(texts, pattern)
        if "%z" not in pattern.lower():
            micros = to_utc(micros, self.zone)
        if "%Z" in pattern:  # strptime knows the names of zones, and not their abbreviations
            abbreviated = read_pattern(with_offsets(texts, self.zone), pattern.replace("%Z", "%z"))
            micros = np.where(abbreviated == NO_TIME, micros, abbreviated)
        return EventTimes(micros[codes], is_rounded=values.matches(texts, ROUNDED_NUMBER)[codes])

    def _read_numbers(self, numbers: Floats) -> EventTimes:
        counts = count_kinds(numbers)
        style = self._style(counts)
        micros = self._in_utc(read_numbers(numbers, style))
        is_rounded = ~np.isnan(numbers) & style.is_rounded
        return EventTimes(np.where(is_rounded, NO_TIME, micros), is_rounded=is_rounded, number_kinds=counts)

    def _read_texts(self, texts: pa.ChunkedArray) -> EventTimes:
        is_rounded = np.zeros(len(texts), bool)
        if iso := read_iso(texts):
            return EventTimes(self._in_utc(iso), is_rounded=is_rounded)
        texts = values.trimmed(texts, "NFKC")
        if any(pc.any(pc.ends_with(texts, name)).as_py() for name in abbreviations(self.zone)):
            texts = with_offsets(texts, self.zone)
        is_number = _is_number(texts)
        if not is_number.any():
            spelled = read_spellings(texts, self.order)
            return EventTimes(self._in_utc(spelled), is_rounded=is_rounded, date_orders=spelled.date_orders)

        spelled = read_spellings(texts.filter(~is_number), self.order)
        micros = np.full(len(texts), NO_TIME)
        micros[~is_number] = self._in_utc(spelled)
        number_texts = texts.filter(is_number)
        shows_rounding = values.matches(number_texts, ROUNDED_NUMBER)
        numbers = self._read_numbers(np.where(shows_rounding, np.nan, values.numbers(number_texts)))
        micros[is_number] = numbers.micros
        is_rounded[is_number] = shows_rounding | numbers.is_rounded
        return EventTimes(
            micros, is_rounded=is_rounded, date_orders=spelled.date_orders, number_kinds=numbers.number_kinds
        )

    def _style(self, counts: Counter[str]) -> NumberStyle:
        return settle_style(counts, everywhere=counts) if self.style is None else self.style

    def _in_utc(self, written: WrittenTimes) -> Ints:
        if written.is_local.all():
            return to_utc(written.micros, self.zone)
        if not written.is_local.any():
            return written.micros
        return np.where(written.is_local, to_utc(written.micros, self.zone), written.micros)


def read_times(
    columns: Sequence[pa.ChunkedArray], zone: str, order: DateOrder | None = None, pattern: str | None = None
) -> Times:
    """The times of a whole table. Those with no offset are in `zone`, and `pattern` is a strptime format."""
    times = TimeReader(zone=zone, order=order, pattern=pattern).read(columns)
    return Times(micros=times.micros, date_orders=times.date_orders)


def written_text(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The columns of a time as one text, for the quarantine."""
    return _joined([values.texts_of(column) for column in columns])


def _plain_numbers(column: pa.ChunkedArray) -> Floats | None:
    """The column as floats, if it holds floats, or only whole numbers of which a float loses no digit."""
    if pa.types.is_floating(column.type):
        return values.numbers(column)
    if pa.types.is_integer(column.type) or (pa.types.is_string(column.type) and _is_all_digits(column)):
        numbers = values.numbers(column)
        return None if (np.abs(numbers) >= LARGEST_EXACT_NUMBER).any() else numbers
    return None


def _is_number(texts: pa.ChunkedArray) -> Bools:
    if pc.all(pc.match_substring(texts, " ")).as_py():  # much quicker than the pattern
        return np.zeros(len(texts), bool)
    return values.matches(texts, NUMBER)


def _is_all_digits(texts: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(texts)).as_py())


def _clocks(column: pa.ChunkedArray) -> values.Encoded:
    """`9.0` is an hour that has become a float, but `9.00` is a clock."""
    column = values.plain(column)
    if pa.types.is_decimal(column.type):
        return values.labels([column])
    codes, texts = values.texts_of(column)
    is_float = values.matches(texts, r"^\d+[.,]0$|^\d{3,}[.,]0+$|^\d+[.,]0{3,}$")
    if is_float.any():
        texts = pc.if_else(is_float, pc.replace_substring_regex(texts, r"[.,]0+$", ""), texts)
    return values.Encoded(codes, texts)


def _joined(parts: Sequence[values.Encoded]) -> pa.ChunkedArray:
    texts = [part.values.take(part.codes) for part in parts]
    return pa.chunked_array([pc.binary_join_element_wise(*texts, " ")])

"""The ways in which times are written as text, and the strptime format for each."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from mobility_core.records.settings import DateOrder
from mobility_core.records.times.units import DAY, HOUR, MINUTE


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
    "microseconds": Field(r"\d{6}", "%f"),
    "excess_digits": Field(r"\d+", ""),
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
_LONG_FRACTION = r"[.,]<microseconds>(?:0+|<excess_digits>)"
_CLOCKS = (
    rf"(?:[t_:-]|,? +)<hour>[:.]<minute>(?:[:.]{_SECOND}(?:[.,]<fraction>|{_LONG_FRACTION})?)?",
    rf"[t_ -]?<compact_hour><minute>(?:{_SECOND}(?:[.,]?<compact_fraction>|{_LONG_FRACTION})?)?",
    r"(?:[t_:-]|,? +)?(?P<end_of_day>24)(?:[:.]?00){1,2}(?:[.,]?0+)?",
    r"[t ]<hour>",
    r"[t_-]?<compact_hour>",
    r"",
)
_ZONE = (
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<offset_hours>[01]?\d|2[0-3])(?::?(?P<offset_minutes>\d\d))?)?(?:\[[\w/+-]+\])?"
)


@dataclass(frozen=True)
class Spelling:
    """One way to write a time."""

    pattern: str
    """The regular expression for its rows."""
    format: str
    other_format: str | None
    """With day and month exchanged, if they can be."""
    has_excess_digits: bool
    half: str | None
    """`am` or `pm`."""
    is_local: bool
    shift: int
    """What its literal text adds to the time: minus the offset from UTC, a day for 24:00 or a minute for :60."""


def spelling_of(text: str, order: DateOrder | None) -> Spelling | None:
    """None if the text is no time. With no `order`, the day comes first."""
    attempts = (re.fullmatch(grammar, text, re.ASCII | re.IGNORECASE) for grammar in _grammars())
    match = next(filter(None, attempts), None)
    if match is None:
        return None
    parts = {name: part for name, part in match.groupdict().items() if part}
    pattern = ""
    format = ""
    end = 0
    for name in sorted(parts.keys() & FIELDS.keys(), key=match.start):
        field = FIELDS[name]
        literal = text[end : match.start(name)]
        pattern += re.escape(literal) + field.pattern
        format += literal + field.directive
        end = match.end(name)
    pattern += re.escape(text[end:])
    format += text[end:]
    other_format = re.sub(r"%d(.)%m", r"%m\1%d", format) if "day_or_month" in parts else None
    if other_format and order == "month_first":
        format, other_format = other_format, format
    return Spelling(
        pattern=f"^{pattern}$",
        format=format,
        other_format=other_format,
        has_excess_digits="excess_digits" in parts,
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


@cache
def _grammars() -> list[str]:
    """One pattern for each kind of date with each kind of clock."""
    return [_with_fields(date + clock + _ZONE) for date in _DATES for clock in _CLOCKS]


@cache
def any_spelling() -> str:
    """The regular expression for every text that has a spelling."""
    pattern = _with_fields(f"(?i)^(?:{'|'.join(_DATES)})(?:{'|'.join(_CLOCKS)}){_ZONE}$")
    return re.sub(r"\?P<\w+>", "?:", pattern)


def _with_fields(pattern: str) -> str:
    for name, field in FIELDS.items():
        pattern = pattern.replace(f"<{name}>", f"(?P<{name}>{field.pattern})")
    return pattern

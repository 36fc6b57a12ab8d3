"""What one row cannot show about its time. It is settled from counts over whole files, never from one chunk."""

from collections import Counter
from typing import NamedTuple

from mobility_core.errors import DataError
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.times import lookalikes
from mobility_core.units import HOURS_PER_DAY

SLIP_SHARE = 0.01
"""Dates that show an order in a smaller share of a file's rows may be slips."""
CLEAR_MAJORITY = 10
"""One reading is shown if it has this many times the rows of another."""

HOURS = 2
HOURS_AND_MINUTES = 4
WITH_SECONDS = 6
"""The digits of a clock that has all its zeros."""
LEAST_ROUNDED_ROWS = 2
"""One time may be a round number by chance."""


class NumberStyle(NamedTuple):
    """How to read the times that are bare numbers."""

    clock_digits: int | None = None
    """Of a time of day in a column of its own, if there is one."""
    begins_with_date: bool = False
    """Whether `2024041309` is a date and an hour, rather than seconds since 1970."""
    is_rounded: bool = False
    """Whether the times are what a spreadsheet left of times since 1970, written out in full."""


def settle_order(evidence: Counter[str], around: Counter[str], input: Input, file: str) -> DateOrder | None:
    """The order of day and month in a file, from its own dates, the setting, or the files `around` it."""
    if not evidence.total():
        return None
    own = _shown_order(evidence)
    if own and evidence[own] >= SLIP_SHARE * evidence.total():
        return own
    if order := input.date_order or _shown_order(around) or own:
        return order
    cause = "mixes both orders" if evidence["day_first"] else "fits both orders"
    raise DataError(
        f"{file}: dates such as 03/04/2024 can be day-first or month-first, and the file {cause}. "
        "Set input.date_order to day_first or month_first."
    )


def _shown_order(evidence: Counter[str]) -> DateOrder | None:
    if evidence["day_first"] > CLEAR_MAJORITY * evidence["month_first"]:
        return "day_first"
    if evidence["month_first"] > CLEAR_MAJORITY * evidence["day_first"]:
        return "month_first"
    return None


def settle_style(own: Counter[str], everywhere: Counter[str]) -> NumberStyle:
    """The style of some rows, from the counts of `count_clocks` and `count_kinds` over them and over all the files."""
    has_long_numbers = own["dated"] > 0 or own["undated"] > 0
    return NumberStyle(
        clock_digits=_clock_digits(own, everywhere),
        begins_with_date=has_long_numbers and everywhere["dated"] > everywhere["undated"],
        is_rounded=own["rounded"] >= LEAST_ROUNDED_ROWS and not own["exact"],
    )


def _clock_digits(own: Counter[str], everywhere: Counter[str]) -> int | None:
    """The most digits that more than a few stray clocks need."""
    widths = (WITH_SECONDS, HOURS_AND_MINUTES, HOURS)
    if not any(own[f"{digits} digits"] for digits in widths):
        return None
    rows = {digits: everywhere[f"{digits} digits"] for digits in widths}
    return next(digits for digits in widths if rows[digits] * CLEAR_MAJORITY >= max(rows.values()))


def refuse_lookalikes(own: Counter[str], file: str) -> None:
    """Numbers that all fit a date are not read as times since 1970. `own` holds the counts of `count_kinds`."""
    for format in lookalikes.FORMATS:
        if own[format]:
            raise DataError(
                f"{file}: the times are digits that all read as dates, but not with a four-digit year first. "
                f"Set input.time_format to their format, such as '{format}'."
            )


def refuse_doubtful_clocks(style: NumberStyle, own: Counter[str], span_hours: int, file: str) -> None:
    """`530` is 05:30 or 00:05:30. If records of over a day have no clock with seconds, it is the former."""
    if style.clock_digits == HOURS_AND_MINUTES and own["unpadded"] and span_hours < HOURS_PER_DAY:
        raise DataError(
            f"{file}: the times of day have lost their leading zeros, so 530 can be 05:30 or 00:05:30. "
            "Set input.time_format to the date's format and the clock's, such as '%Y%m%d %H%M' or '%Y-%m-%d %H%M%S'."
        )

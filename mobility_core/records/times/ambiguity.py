"""What one row cannot show about its time. It is settled from counts over whole files, never from one chunk."""

from collections import Counter
from typing import NamedTuple

from mobility_core.errors import DataError
from mobility_core.records.settings import ClockFormat, DateOrder, Input
from mobility_core.records.times import lookalikes
from mobility_core.units import HOURS_PER_DAY

SLIP_SHARE = 0.01
"""What a smaller share of the rows shows may be slips."""
CLEAR_MAJORITY = 10
"""One reading is shown if it has this many times the rows of another."""

DIGITS: dict[ClockFormat, int] = {"hhmmss": 6, "hhmm": 4, "hh": 2}
"""The formats of bare digits, the widest first, and the digits of a clock that has all its zeros."""
LEAST_ROUNDED_ROWS = 2
"""One time may be a round number by chance."""


class NumberStyle(NamedTuple):
    """How to read the times that are bare numbers."""

    clock_digits: ClockFormat | None = None
    """The format of the times of day that are bare digits, such as `930`, if there are any."""
    clock_point: ClockFormat | None = None
    """The format of those with a point, such as `9.25`, if there are any."""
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


def settle_style(own: Counter[str], everywhere: Counter[str], expected: ClockFormat | None = None) -> NumberStyle:
    """The style of some rows, from the counts of `count_clocks` and `count_kinds` over them and over all the files.

    `expected` is `input.clock_format`.
    """
    has_long_numbers = own["dated"] > 0 or own["undated"] > 0
    return NumberStyle(
        clock_digits=_digits_format(everywhere, expected) if _has_bare_digits(own) else None,
        clock_point=(_point_format(everywhere, expected) or "hh.mm") if own["with a point"] else None,
        begins_with_date=has_long_numbers and everywhere["dated"] > everywhere["undated"],
        is_rounded=own["rounded"] >= LEAST_ROUNDED_ROWS and not own["exact"],
    )


def shown_clock_format(everywhere: Counter[str]) -> ClockFormat | None:
    """What a model remembers, because a delivery of a few minutes cannot show it."""
    if everywhere["with a point"] * CLEAR_MAJORITY > sum(everywhere[format] for format in DIGITS):
        return _point_format(everywhere, expected=None)
    return _digits_format(everywhere, expected=None) if _has_bare_digits(everywhere) else None


def _has_bare_digits(counts: Counter[str]) -> bool:
    return any(counts[format] for format in DIGITS)


def _digits_format(counts: Counter[str], expected: ClockFormat | None) -> ClockFormat:
    """The widest format that more than a few stray clocks need, or the `expected` one if that is wider."""
    most_rows = max(counts[format] for format in DIGITS)
    shown = next(format for format in DIGITS if counts[format] * CLEAR_MAJORITY >= most_rows)
    may_have_lost_zeros = not counts["padded"] and not counts["with a point"]
    if may_have_lost_zeros and expected in DIGITS and DIGITS[expected] > DIGITS[shown]:
        return expected
    return shown


def _point_format(counts: Counter[str], expected: ClockFormat | None) -> ClockFormat | None:
    """None if the rows do not show whether `9.25` is 09:25 or a quarter past nine."""
    if expected and expected not in DIGITS:
        return expected
    rows = counts["with a point"]
    is_mostly_below_one = counts["below one"] > rows / 2
    if is_mostly_below_one and (counts["no minutes"] or counts["half"] or counts["tenths"]):
        return "day_fraction"
    if counts["no minutes"] >= SLIP_SHARE * rows:
        return "decimal_hours"
    if counts["minutes"]:
        return "hh.mm"
    if counts["half"] and not counts["tenths"]:
        return "decimal_hours"
    return None


def refuse_lookalikes(own: Counter[str], file: str) -> None:
    """Numbers that all fit a date are not read as times since 1970. `own` holds the counts of `count_kinds`."""
    for format in lookalikes.FORMATS:
        if own[format]:
            raise DataError(
                f"{file}: the times are digits that all read as dates, but not with a four-digit year first. "
                f"Set input.time_format to their format, such as '{format}'."
            )


def refuse_doubtful_clocks(
    own: Counter[str], everywhere: Counter[str], expected: ClockFormat | None, span_hours: int, file: str
) -> None:
    """`530` is 05:30 or 00:05:30. If records of over a day have no clock with seconds, it is the former."""
    may_lack_seconds = own["unpadded"] and _digits_format(everywhere, expected) == "hhmm"
    if may_lack_seconds and expected != "hhmm" and span_hours < HOURS_PER_DAY:
        raise DataError(
            f"{file}: the times of day have lost their leading zeros, so 530 can be 05:30 or 00:05:30. "
            "Set input.clock_format to hhmm or hhmmss."
        )
    has_fractions = own["with a point"] > own["whole"]
    if has_fractions and _point_format(everywhere, expected) is None:
        raise DataError(
            f"{file}: a time of day such as 9.25 can be 09:25 or a quarter past nine, and the rows fit both. "
            "Set input.clock_format to hh.mm or decimal_hours."
        )

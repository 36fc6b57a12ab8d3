"""A time of day in a column of its own, written as a bare number: `9`, `930`, `93000`, `9.30`, `9.5` or `0.375`."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.records import values
from mobility_core.records.settings import ClockFormat
from mobility_core.records.times.ambiguity import DIGITS, NumberStyle
from mobility_core.units import HOURS_PER_DAY, SECONDS_PER_DAY

BARE_DIGITS = r"^\d{1,6}$"
FITS = {
    "hh": r"^([01]?\d|2[0-4])$",
    "hhmm": r"^((([01]?\d|2[0-3])?[0-5])?\d|2400)$",
    "hhmmss": r"^(((([01]?\d|2[0-3])?[0-5])?\d)?[0-5]\d|\d|240000)$",
}
"""For each format, the clocks that have it once their leading zeros are put back."""
WITH_A_POINT = r"^\d\d?[.,]\d+$"
FRACTIONS = {
    "whole": r"[.,]0+$",
    "no minutes": r"[.,]([6-9]|\d{3})",
    "half": r"[.,]5$",
    "tenths": r"[.,]\d$",
    "quarters": r"[.,](25|50)$",
    "minutes": r"[.,]\d\d$",
}
"""What may follow the point. `9.75` has no minutes, `9.15` looks like a clock, and `9.25` could be either."""
SIGNS = {
    "unpadded": r"^\d{1,3}$",
    "padded": r"^0\d(\d\d)?$",
    "with a point": WITH_A_POINT,
    "below one": r"^0[.,]\d+$",
}


def count_clocks(clocks: values.Encoded) -> Counter[str]:
    """The rows that show each of `SIGNS`, and the rows by the first of `FITS` or of `FRACTIONS` that they match."""
    counts = Counter[str]()
    if not values.matches(clocks.values, f"{BARE_DIGITS}|{WITH_A_POINT}").any():
        return counts
    rows = np.bincount(clocks.codes, minlength=len(clocks.values))
    for sign, pattern in SIGNS.items():
        counts[sign] = int(rows[values.matches(clocks.values, pattern)].sum())
    for shape, kinds in {BARE_DIGITS: FITS, WITH_A_POINT: FRACTIONS}.items():
        is_left = values.matches(clocks.values, shape)
        for kind, pattern in kinds.items():
            fits = is_left & values.matches(clocks.values, pattern)
            counts[kind] = int(rows[fits].sum())
            is_left &= ~fits
    return counts


def spelled_out(clocks: pa.Array, style: NumberStyle) -> pa.Array:
    """Bare numbers as clocks that can be read in only one way. Other clocks stay as they are."""
    if style.clock_digits:
        clocks = _with_zeros(clocks, style.clock_digits)
    if style.clock_point == "hh.mm":
        clocks = pc.replace_substring_regex(clocks, r"^(\d\d?)[.,](\d)$", r"\1:\20")  # a float drops the 0 of 14.30
        return pc.replace_substring_regex(clocks, r"^(\d\d?)[.,](\d\d)$", r"\1:\2")
    if style.clock_point == "decimal_hours":
        return _from_fractions(clocks, units_a_day=HOURS_PER_DAY)
    if style.clock_point == "day_fraction":
        return _from_fractions(clocks, units_a_day=1)
    return clocks


def _with_zeros(clocks: pa.Array, format: ClockFormat) -> pa.Array:
    """Bare digits with their leading zeros, or null if there are too many."""
    is_bare = values.matches(clocks, BARE_DIGITS)
    padded = pc.utf8_lpad(clocks, DIGITS[format], "0")
    is_too_long = values.mask(pc.greater(pc.utf8_length(padded), DIGITS[format]))
    padded = pc.replace_substring_regex(padded, "^24$", "24:00")  # the last of the hours 1 to 24
    return pc.if_else(is_bare, values.blank(padded, is_too_long), clocks)


def _from_fractions(clocks: pa.Array, units_a_day: int) -> pa.Array:
    """`9.5` hours as `09:30:00`, or `0.375` days as `09:00:00`."""
    has_point = values.matches(clocks, WITH_A_POINT)
    units = values.numbers(values.blank(clocks, ~has_point))
    is_within_day = units < units_a_day
    seconds = np.rint(np.where(is_within_day, units, 0) * SECONDS_PER_DAY / units_a_day)
    seconds = np.minimum(seconds, SECONDS_PER_DAY - 1).astype(np.int32)
    return pc.if_else(is_within_day, pa.array(seconds, pa.time32("s")).cast(pa.string()), clocks)

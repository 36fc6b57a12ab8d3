"""Dates in bare digits that would pass for seconds or milliseconds since 1970, as `2404130930` does."""

import re

import numpy as np

from mobility_core.arrays import Floats

FORMATS = ("%y%m%d%H%M", "%d%m%y%H%M", "%d%m%Y%H", "%d%m%Y%H%M%S")
FIELDS = {
    "%Y": r"20[0-3]\d",
    "%y": r"[0-3]\d",
    "%m": r"(0[1-9]|1[0-2])",
    "%d": r"(0[1-9]|[12]\d|3[01])",
    "%H": r"([01]\d|2[0-3])",
    "%M": r"[0-5]\d",
    "%S": r"[0-5]\d",
}
LEAST_DISTINCT_TIMES = 20
LEAST_SPAN = 100
"""So many true times, this far apart, do not all fit a date by chance: their last two digits run from 00 to 99."""


def lookalike_format(numbers: Floats) -> str | None:
    """The first strptime format that all these finite numbers fit, with or without a leading zero."""
    distinct = np.unique(numbers[numbers > 0])
    if len(distinct) < LEAST_DISTINCT_TIMES or np.ptp(distinct) < LEAST_SPAN:
        return None
    for format in FORMATS:
        pattern = re.compile(re.sub("%.", lambda directive: FIELDS[directive.group()], format))
        if all(pattern.fullmatch(_with_even_length(int(number))) for number in distinct):
            return format
    return None


def _with_even_length(number: int) -> str:
    digits = str(number)
    return f"0{digits}" if len(digits) % 2 else digits

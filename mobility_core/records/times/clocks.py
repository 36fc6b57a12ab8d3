"""A time of day in a column of its own, written as bare digits: `9`, `930` or `93000`."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.records import values
from mobility_core.records.times.ambiguity import HOURS, HOURS_AND_MINUTES, WITH_SECONDS

BARE_DIGITS = r"^\d{1,6}$"
FITS = {
    HOURS: r"^([01]?\d|2[0-4])$",
    HOURS_AND_MINUTES: r"^((([01]?\d|2[0-3])?[0-5])?\d|2400)$",
    WITH_SECONDS: r"^(((([01]?\d|2[0-3])?[0-5])?\d)?[0-5]\d|\d|240000)$",
}
"""For each number of digits, the clocks that have so many once their leading zeros are put back."""


def count_clocks(clocks: values.Encoded) -> Counter[str]:
    """The rows by the fewest digits that their clock can have had, and those that are `unpadded`."""
    is_left = values.matches(clocks.values, BARE_DIGITS)
    counts = Counter[str]()
    if not is_left.any():
        return counts
    rows = np.bincount(clocks.codes, minlength=len(clocks.values))
    counts["unpadded"] = int(rows[values.matches(clocks.values, r"^\d{1,3}$")].sum())
    for digits, pattern in FITS.items():
        fits = is_left & values.matches(clocks.values, pattern)
        counts[f"{digits} digits"] = int(rows[fits].sum())
        is_left &= ~fits
    return counts


def with_zeros(clocks: pa.Array, digits: int) -> pa.Array:
    """Bare digits with their leading zeros, or null if there are too many. Other clocks stay as they are."""
    is_bare = values.matches(clocks, BARE_DIGITS)
    padded = pc.utf8_lpad(clocks, digits, "0")
    is_too_long = values.mask(pc.greater(pc.utf8_length(padded), digits))
    return pc.if_else(is_bare, values.blank(padded, is_too_long), clocks)

"""A date and a time of day, each in a column of its own, that a spreadsheet has left as plain numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.records import values
from mobility_core.units import SECONDS_PER_DAY

SPREADSHEET_DAY_OF_1970 = 25_569
DAY_NUMBER = r"^[2-5]\d{4}$"
"""From 1954 to 2064."""
BELOW_ONE = r"^0([.,]\d+)?$"
NO_CLOCK = r"^0[.,](\d|[6-9]\d|\d{3,})$"
"""`0.25` may be 25 minutes past midnight, but `0.5`, `0.75` and `0.375` can only be fractions."""


def with_calendar_dates(dates: pa.Array) -> pa.Array:
    """`45393` as `2024-04-11`. Other dates stay as they are."""
    is_number = values.matches(dates, DAY_NUMBER)
    if not is_number.any():
        return dates
    days = pc.subtract(values.blank(dates, ~is_number).cast(pa.int32()), SPREADSHEET_DAY_OF_1970)
    return pc.coalesce(days.cast(pa.int32()).cast(pa.date32()).cast(pa.string()), dates)


def with_clock_times(clocks: pa.Array) -> pa.Array:
    """`0.375` as `09:00:00`, if the column holds fractions of a day."""
    if not values.matches(clocks, NO_CLOCK).any():
        return clocks
    is_fraction = values.matches(clocks, BELOW_ONE)
    if is_fraction.sum() <= len(clocks.drop_null()) / 2:
        return clocks
    seconds = np.rint(np.where(is_fraction, values.numbers(clocks), 0) * SECONDS_PER_DAY)
    within_day = np.minimum(seconds, SECONDS_PER_DAY - 1).astype(np.int32)
    return pc.if_else(is_fraction, pa.array(within_day, pa.time32("s")).cast(pa.string()), clocks)

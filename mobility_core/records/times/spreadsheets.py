"""A date in a column of its own, which a spreadsheet has left as a plain number."""

import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.records import values

SPREADSHEET_DAY_OF_1970 = 25_569
DAY_NUMBER = r"^[2-5]\d{4}$"
"""From 1954 to 2064."""


def with_calendar_dates(dates: pa.Array) -> pa.Array:
    """`45393` as `2024-04-11`. Other dates stay as they are."""
    is_number = values.matches(dates, DAY_NUMBER)
    if not is_number.any():
        return dates
    days = pc.subtract(values.blank(dates, ~is_number).cast(pa.int32()), SPREADSHEET_DAY_OF_1970)
    return pc.coalesce(days.cast(pa.int32()).cast(pa.date32()).cast(pa.string()), dates)

"""Times in their many spellings, as microseconds since 1970 in UTC.

`columns.py` reads a column of any type. It leaves text to `texts.py`, which knows the `spellings.py`, and numbers to
`numbers.py`. A date and a time of day in two columns first pass through `spreadsheets.py` and `clocks.py`.
`ambiguity.py` settles what one row cannot show, such as the order of day and month, and `zones.py` converts clock
times.
"""

from mobility_core.records.times.ambiguity import settle_order
from mobility_core.records.times.columns import read_times
from mobility_core.records.times.units import DAY, HOUR, MINUTE, NO_TIME, SECOND
from mobility_core.records.times.zones import to_local, to_utc

__all__ = ["DAY", "HOUR", "MINUTE", "NO_TIME", "SECOND", "read_times", "settle_order", "to_local", "to_utc"]

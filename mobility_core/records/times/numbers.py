"""Times that are written as one number. The size of a number tells its kind."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Bools, Floats
from mobility_core.records.times.ambiguity import NumberStyle
from mobility_core.records.times.texts import WrittenTimes, read_spellings
from mobility_core.records.times.units import DAY, NO_TIME, SECOND


class Span(NamedTuple):
    start: float
    stop: float

    def holds(self, numbers: Floats) -> Bools:
        return (numbers >= self.start) & (numbers < self.stop)


SPREADSHEET_DAYS = Span(20_000, 3e6)
SPREADSHEET_DAY_OF_1970 = 25_569
COMPACT = (Span(1e7, 1e8), Span(1.9e11, 2.2e11), Span(1e13, 1e14))
"""YYYYMMDD, YYYYMMDDhhmm and YYYYMMDDhhmmss."""
COMPACT_TO_THE_HOUR = Span(1.9e9, 2.2e9)
"""YYYYMMDDhh, or seconds since 1970 in the 2030s."""
COMPACT_SHORT_OF_A_ZERO = Span(1.9e12, 2.2e12)
"""YYYYMMDD and a clock that has lost its first zero, or milliseconds since 1970 in the 2030s."""
MILLISECONDS = Span(1e11, 1e14)
MICROSECONDS = Span(1e14, 1e17)
NANOSECONDS = Span(1e17, 9e18)
MICROS_A_UNIT = {MILLISECONDS: 1e3, MICROSECONDS: 1, NANOSECONDS: 1e-3}
ROUNDING_STEP_MS = 10_000_000
"""A spreadsheet shows a long number with six digits, which leaves milliseconds since 1970 in these steps."""
MINUTE_MS = 60_000


def count_kinds(numbers: Floats) -> Counter[str]:
    """What the numbers show about their `NumberStyle`."""
    short_of_a_zero = numbers[COMPACT_SHORT_OF_A_ZERO.holds(numbers)]
    to_the_hour = np.concatenate([numbers[COMPACT_TO_THE_HOUR.holds(numbers)], short_of_a_zero // 100_000 * 100])
    is_dated = _is_date_and_hour(to_the_hour)
    milliseconds = numbers[MILLISECONDS.holds(numbers) & ~_is_compact(numbers)].astype(np.int64)
    rounded = milliseconds[milliseconds % ROUNDING_STEP_MS == 0]
    return Counter(
        dated=int(np.sum(is_dated)),
        undated=int(np.sum(~is_dated)),
        rounded=int(np.sum(rounded % MINUTE_MS != 0)),
        exact=len(milliseconds) - len(rounded),
    )


def read_numbers(numbers: Floats, style: NumberStyle) -> WrittenTimes:
    """A spreadsheet's days, a compact time, or seconds to nanoseconds since 1970. NaN is no time."""
    is_number = ~np.isnan(numbers)
    numbers = np.where(np.abs(numbers) < NANOSECONDS.stop, numbers, 0)
    micros_a_unit = np.full(len(numbers), float(SECOND))
    for span, unit in MICROS_A_UNIT.items():
        micros_a_unit[span.holds(numbers)] = unit
    micros = np.rint(np.maximum(numbers, -MILLISECONDS.start) * micros_a_unit).astype(np.int64)

    is_days = SPREADSHEET_DAYS.holds(numbers)
    seconds = np.rint((numbers[is_days] - SPREADSHEET_DAY_OF_1970) * (DAY // SECOND))
    micros[is_days] = seconds.astype(np.int64) * SECOND

    is_compact = _is_compact(numbers)
    if style.begins_with_date:
        is_compact |= COMPACT_TO_THE_HOUR.holds(numbers) | COMPACT_SHORT_OF_A_ZERO.holds(numbers)
    if is_compact.any():
        digits = pa.array(numbers[is_compact].astype(np.int64)).cast(pa.string())
        micros[is_compact] = read_spellings(digits, order=None).micros
    micros[~is_number] = NO_TIME
    return WrittenTimes(micros=micros, is_local=is_days | is_compact, date_orders=Counter())


def _is_compact(numbers: Floats) -> Bools:
    return np.asarray(np.logical_or.reduce([span.holds(numbers) for span in COMPACT]))


def _is_date_and_hour(numbers: Floats) -> Bools:
    date, hour = np.divmod(numbers, 100)
    year_and_month, day = np.divmod(date, 100)
    month = year_and_month % 100
    return np.asarray((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (hour <= 24))

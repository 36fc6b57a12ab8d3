"""Times that are written as one number. The size of a number tells its kind."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Bools, Floats
from mobility_core.records.times.ambiguity import NumberStyle
from mobility_core.records.times.lookalikes import lookalike_format
from mobility_core.records.times.spreadsheets import SPREADSHEET_DAY_OF_1970
from mobility_core.records.times.texts import WrittenTimes, read_spellings
from mobility_core.records.times.units import DAY, NO_TIME, SECOND
from mobility_core.units import SECONDS_PER_MINUTE


class Span(NamedTuple):
    start: float
    stop: float

    def holds(self, numbers: Floats) -> Bools:
        return (numbers >= self.start) & (numbers < self.stop)


SPREADSHEET_DAYS = Span(20_000, 3e6)
COMPACT = (Span(1e7, 1e8), Span(1.9e11, 2.2e11), Span(1e13, 1e14))
"""YYYYMMDD, YYYYMMDDhhmm and YYYYMMDDhhmmss."""
COMPACT_TO_THE_HOUR = Span(1.9e9, 2.2e9)
"""YYYYMMDDhh, or seconds since 1970 in the 2030s."""
COMPACT_SHORT_OF_A_ZERO = Span(1.9e12, 2.2e12)
"""YYYYMMDD and a clock that has lost its first zero, or milliseconds since 1970 in the 2030s."""
SECONDS = Span(1e8, 1e11)
MILLISECONDS = Span(1e11, 1e14)
MICROSECONDS = Span(1e14, 1e17)
NANOSECONDS = Span(1e17, 9e18)
MICROS_A_UNIT = {MILLISECONDS: 1e3, MICROSECONDS: 1, NANOSECONDS: 1e-3}
UNITS_A_SECOND = {SECONDS: 1, MILLISECONDS: 1e3, MICROSECONDS: 1e6, NANOSECONDS: 1e9}
ROUNDING_STEP_SECONDS = 10_000
"""A spreadsheet shows a long number with six digits, which leaves a time since 1970 in these steps."""
SAMPLED_ROWS = 1000
"""What holds for all the rows of a chunk is judged by about so many."""


def count_kinds(numbers: Floats) -> Counter[str]:
    """What the numbers show about their `NumberStyle`, and the `lookalike_format` that they fit, if any."""
    short_of_a_zero = numbers[COMPACT_SHORT_OF_A_ZERO.holds(numbers)]
    to_the_hour = np.concatenate([numbers[COMPACT_TO_THE_HOUR.holds(numbers)], short_of_a_zero // 100_000 * 100])
    is_dated = _is_date_and_hour(to_the_hour)
    counts = Counter(dated=int(np.sum(is_dated)), undated=int(np.sum(~is_dated)))
    sample = numbers[:: 1 + len(numbers) // SAMPLED_ROWS]
    sample = sample[np.isfinite(sample)]
    counts.update(_count_rounding(sample))
    begins_with_year = _is_compact(sample) | (COMPACT_TO_THE_HOUR.holds(sample) & _is_date_and_hour(sample))
    if not begins_with_year.all() and (format := lookalike_format(sample)):
        counts[format] = len(sample)
    return counts


def _count_rounding(numbers: Floats) -> Counter[str]:
    """The times since 1970 that look `rounded`, and those that are `exact`. One on a full minute may be either."""
    numbers = numbers[~_is_compact(numbers)]
    seconds = np.concatenate([numbers[span.holds(numbers)] / units for span, units in UNITS_A_SECOND.items()])
    on_a_step = seconds[seconds % ROUNDING_STEP_SECONDS == 0]
    return Counter(rounded=int(np.sum(on_a_step % SECONDS_PER_MINUTE != 0)), exact=len(seconds) - len(on_a_step))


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

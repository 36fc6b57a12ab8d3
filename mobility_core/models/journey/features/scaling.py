"""Scales that bring counts, shares, distances and times to a size of about one, where a network learns best.

The divisors were chosen for that alone. Saved models depend on them.
"""

from functools import cache

import numpy as np

from mobility_core.arrays import Array, Bools, Floats, Ints
from mobility_core.models.journey.week import WeekTime
from mobility_core.units import DAYS_PER_WEEK, MINUTES_PER_DAY

_LOG_COUNT_DIVISOR = 2
_LOG_SHARE_DIVISOR = 3
_SMALL_SHARE = 0.01  # shares well under this all look like zero
_LOG_SQUARED_DISTANCE_DIVISOR = 4
_SHARE_FACTOR = 2
_SHORT_DURATION = 0.1  # in steps. Durations well under this all look like zero
_LOG_POPULARITY_DIVISOR = 2

# About the mean and the standard deviation of a percentage that is spread evenly
_PERCENT_MEAN = 51
_PERCENT_DEVIATION = 30


def log_count(count: Array) -> Floats:
    """For counts and durations. Zero stays zero."""
    scaled: Floats = np.log1p(count) / _LOG_COUNT_DIVISOR
    return scaled


def log_duration(steps: Floats) -> Floats:
    """For durations of which a part of a step matters too. Zero or less becomes zero."""
    return log_count(np.maximum(steps, 0) / _SHORT_DURATION)


def log_share(share: Floats) -> Floats:
    """For shares from 0 to 1, of which small ones matter too. Zero stays zero."""
    scaled = share * (1 / _SMALL_SHARE)
    scaled += 1
    np.log(scaled, out=scaled)
    scaled /= _LOG_SHARE_DIVISOR
    return scaled


def log_positive(share: Floats) -> Floats:
    """For shares and scores that are never zero. One becomes zero."""
    return np.log(share) / _LOG_SHARE_DIVISOR


def linear_share(share: Floats) -> Floats:
    """For shares from 0 to 1, of which the large ones matter most."""
    return share * _SHARE_FACTOR


def log_popularity(popularity: Floats) -> Floats:
    """For `CrowdTables.popularity`, which is a logarithm already."""
    return popularity / _LOG_POPULARITY_DIVISOR


def log_distance(squared_distance: Floats) -> Floats:
    """For squared distances in units of the locations' spacing. Zero stays zero."""
    return np.log(1 + squared_distance) / _LOG_SQUARED_DISTANCE_DIVISOR


def standard_percent(percent: Ints) -> Floats:
    return (percent - _PERCENT_MEAN) / _PERCENT_DEVIATION


def daily_waves(time: WeekTime, harmonics: int) -> Floats:
    """(n, 2 * harmonics) the sine and the cosine of the time of day at one cycle a day, then at two, and so on."""
    return _waves_by_minute(harmonics)[time.minute % MINUTES_PER_DAY]


def one_hot_weekday(time: WeekTime) -> Bools:
    """(n, 7) from Monday."""
    return np.asarray(time.weekday[:, None] == np.arange(DAYS_PER_WEEK))


@cache
def _waves_by_minute(harmonics: int) -> Floats:
    angle = 2 * np.pi * np.arange(MINUTES_PER_DAY) / MINUTES_PER_DAY
    waves = []
    for cycles in range(1, harmonics + 1):
        waves += [np.sin(cycles * angle), np.cos(cycles * angle)]
    return np.column_stack(waves).astype(np.float32)

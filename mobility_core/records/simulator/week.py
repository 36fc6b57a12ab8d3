"""The season's calendar, and the weekly rhythm of arrivals. A date is a day of the season, counted from 0."""

from datetime import datetime

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.units import DAYS_PER_WEEK

START = "2024-04-01T00:00+02:00"  # midnight in Italy
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# A weight on each weekday's arrivals, from Monday to Sunday.
STAY_RHYTHM = (0.85, 0.75, 0.75, 0.95, 1.25, 1.45, 1.0)
EXCURSION_RHYTHM = (0.65, 0.7, 0.7, 0.75, 1.0, 1.9, 1.3)
TRANSIT_RHYTHM = (0.8, 0.7, 0.7, 0.8, 1.1, 1.6, 1.3)
CRUISE_RHYTHM = (1.0,) * DAYS_PER_WEEK  # ships call on every day alike


def weekday(date: Ints) -> Ints:
    """An index into WEEKDAYS."""
    return (datetime.fromisoformat(START).weekday() + date) % DAYS_PER_WEEK


def draw_first_dates(span: Ints, season_days: int, rhythm: tuple[float, ...], rng: np.random.Generator) -> Ints:
    """The first date of each party whose last comes `span` days later, such that its dates overlap the season."""
    longest = span.max(initial=0)
    dates = np.arange(-longest, season_days)
    weight_before = np.append(0, np.array(rhythm)[weekday(dates)].cumsum())  # of all the dates before each
    draw = rng.uniform(weight_before[longest - span], weight_before[-1])
    first_dates: Ints = dates[np.searchsorted(weight_before, draw, side="right") - 1]
    return first_dates

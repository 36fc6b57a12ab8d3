"""Where each night was spent. Phones are nearly silent at night, so most nights have no sighting to tell."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Bools, Floats, Ints, expand_ranges
from mobility_core.places import geometry
from mobility_core.records.times import DAY, HOUR
from mobility_core.statistics.stays import Stays

NIGHT_TIME = 4 * HOUR  # a night is each such time of day inside a stay
_MIDDLE_OF_THE_NIGHT = 2 * HOUR
_OBSERVED_WITHIN = 7 * HOUR  # of the middle of the night: from 19:00 to 09:00
_DAY_TRIP_KM = 100  # a lodging that is farther from both sightings around a night has been left, or not yet reached


class Nights(NamedTuple):
    """In order of stay and date."""

    stay: Ints
    date: Ints  # of the evening before
    position: Ints
    is_observed: Bools  # whether a sighting in that night gave the position


class _Gaps(NamedTuple):
    """For each night, the two events between which it lies."""

    date: Ints
    before: Ints
    after: Ints


def find_nights(stays: Stays) -> Nights:
    """A night goes to its own sighting, or else to where the visitor spent a night before or after it."""
    gaps = _gaps_with_nights(stays)
    middle = (gaps.date + 1) * DAY + _MIDDLE_OF_THE_NIGHT
    time_before = np.abs(middle - stays.local_time[gaps.before])
    time_after = stays.local_time[gaps.after] - middle
    nearest_sighting = np.where(time_before <= time_after, gaps.before, gaps.after)
    sighted = Nights(
        stay=stays.stay[gaps.before],
        date=gaps.date,
        position=stays.position[nearest_sighting],
        is_observed=np.minimum(time_before, time_after) <= _OBSERVED_WITHIN,
    )
    lodging = _nearest_lodging(stays, gaps, sighted)
    is_inferred_from_others = ~sighted.is_observed & (lodging != NOT_FOUND)
    return sighted._replace(position=np.where(is_inferred_from_others, lodging, sighted.position))


def _gaps_with_nights(stays: Stays) -> _Gaps:
    evening = (stays.local_time - NIGHT_TIME) // DAY  # for each event, the date of the evening of the next night
    before = np.flatnonzero((np.diff(evening) > 0) & (np.diff(stays.stay) == 0))
    nights = expand_ranges(evening[before], evening[before + 1])  # a long gap holds several
    return _Gaps(date=nights.member, before=before[nights.owner], after=before[nights.owner] + 1)


def _nearest_lodging(stays: Stays, gaps: _Gaps, nights: Nights) -> Ints:
    """(nights,) the position of the stay's last or next observed night, whichever is less out of the way."""
    points = geometry.points(stays.positions["lat"].to_numpy(), stays.positions["lon"].to_numpy())
    seen_before = points[stays.position[gaps.before]]
    seen_after = points[stays.position[gaps.after]]

    def detour_km(lodging: Ints) -> Floats:
        """Infinite if there is no such lodging, or it is out of reach."""
        evening_km = geometry.distance_km(seen_before, points[lodging])
        morning_km = geometry.distance_km(points[lodging], seen_after)
        is_possible = (lodging != NOT_FOUND) & (np.minimum(evening_km, morning_km) <= _DAY_TRIP_KM)
        return np.where(is_possible, evening_km + morning_km, np.inf)

    observed = pd.Series(nights.position).where(nights.is_observed).groupby(nights.stay)
    earlier = observed.ffill().fillna(NOT_FOUND).to_numpy(np.int64)
    later = observed.bfill().fillna(NOT_FOUND).to_numpy(np.int64)
    earlier_km = detour_km(earlier)
    later_km = detour_km(later)
    lodging = np.where(earlier_km <= later_km, earlier, later)
    return np.where(np.isfinite(np.minimum(earlier_km, later_km)), lodging, NOT_FOUND)

"""The facts behind the table of visitors: who was seen where on each date, and who spent the night there."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints, run_starts
from mobility_core.records.times import MINUTE
from mobility_core.statistics.nights import Nights
from mobility_core.statistics.places import Membership
from mobility_core.statistics.stays import Stays
from mobility_core.statistics.tally import Facts, distinct_rows

_BRIEF_ABSENCE = 30 * MINUTE  # a phone that is back this soon has only been served by a neighbouring antenna


class Visits(NamedTuple):
    """A row for each stay, date and place with an event."""

    stay: Ints
    date: Ints
    place: Ints
    has_stayed: Bools  # whether the visitor did more than pass through


def find_visits(stays: Stays, membership: Membership, min_stay_minutes: float) -> Visits:
    """A stop lasts from a sighting at a place to the last one there before the device is seen to have left."""
    event, place = membership.places_of(stays.position)
    by_place = np.argsort(
        place.astype(np.min_scalar_type(membership.place_count)), kind="stable"
    )  # small types sort fast
    event = event[by_place]
    place = place[by_place]
    stay = stays.stay[event]
    time = stays.time[event]
    date = stays.date[event]

    starts_stop = np.ones(len(event), bool)
    starts_stop[1:] = (np.diff(event) > 1) & (np.diff(time) > _BRIEF_ABSENCE)
    starts_stop[run_starts(place, stay)] = True
    first = np.flatnonzero(starts_stop)
    sightings = np.diff(first, append=len(event))
    is_long = time[first + sightings - 1] - time[first] >= min_stay_minutes * MINUTE

    visits = run_starts(place, stay, date)
    has_stayed = np.logical_or.reduceat(np.repeat(is_long, sightings), visits)
    return Visits(stay=stay[visits], date=date[visits], place=place[visits], has_stayed=has_stayed)


def visitor_facts(stays: Stays, visits: Visits, nights: Nights, membership: Membership) -> Facts:
    """The visits, and after them the nights."""
    night, night_place = membership.places_of(nights.position)
    is_night = np.repeat([False, True], [len(visits.stay), len(night)])

    def of_visits(flags: Bools) -> Bools:
        return np.append(flags, np.zeros(len(night), bool))

    is_same_day = of_visits(_is_same_day(stays, visits, nights))
    is_observed = np.append(np.zeros(len(visits.stay), bool), nights.is_observed[night])
    return Facts(
        stay=np.append(visits.stay, nights.stay[night]),
        date=np.append(visits.date, nights.date[night]),
        keys={"place": np.append(visits.place, night_place)},
        rows={"nights": is_night, "observed_nights": is_observed, "same_day_visits": is_same_day},
        devices={
            "visitors": ~is_night,
            "staying_visitors": of_visits(visits.has_stayed),
            "overnight_visitors": is_night,
            "same_day_visitors": is_same_day,
        },
    )


def _is_same_day(stays: Stays, visits: Visits, nights: Nights) -> Bools:
    """Whether each visit is of a stay with no night. A device with two such stays on a date counts once."""
    has_no_night = np.bincount(nights.stay, minlength=len(stays)) == 0
    is_same_day: Bools = has_no_night[visits.stay]
    rows = np.flatnonzero(is_same_day)
    visit = distinct_rows(stays.device[visits.stay[rows]], visits.date[rows], visits.place[rows])
    is_same_day[rows] = ~pd.Index(visit).duplicated()
    return is_same_day

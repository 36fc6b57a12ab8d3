"""The facts behind the table of flows: how visitors move between places, and how their stays begin and end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, expand_ranges
from mobility_core.statistics.nights import Nights
from mobility_core.statistics.periods import Period, first_date
from mobility_core.statistics.places import Membership, Places
from mobility_core.statistics.stays import Stays
from mobility_core.statistics.tally import Facts
from mobility_core.statistics.visits import Visits

KINDS = ("move", "night_to_night", "stay_start", "stay_end", "length_of_stay", "visited_together")
NONE = -1  # in place of an origin, a destination or a number of nights, for a kind that has none


class _Flows(NamedTuple):
    """Those of one kind."""

    stay: Ints
    date: Ints
    origin: Ints | int = NONE
    destination: Ints | int = NONE
    nights: Ints | int = NONE


def flow_facts(
    stays: Stays, visits: Visits, nights: Nights, places: Places, membership: Membership, period: Period
) -> Iterator[Facts]:
    """Those of each kind in turn."""
    starting, origin = membership.places_of(stays.position[stays.first_event])
    ending, destination = membership.places_of(stays.position[stays.last_event])
    flows = {
        "move": _moves(stays.stay, stays.date, stays.position, membership),
        "night_to_night": _moves(nights.stay, nights.date, nights.position, membership),
        "stay_start": _Flows(stay=starting, date=stays.date[stays.first_event[starting]], origin=origin),
        "stay_end": _Flows(stay=ending, date=stays.date[stays.last_event[ending]], destination=destination),
        "length_of_stay": _lengths(stays, nights, places, membership),
        "visited_together": _pairs_visited(stays, visits, places, period),
    }
    for kind, flow in flows.items():
        keys = {
            "kind": KINDS.index(kind),
            "origin": flow.origin,
            "destination": flow.destination,
            "nights": flow.nights,
        }
        every_flow = np.ones(len(flow.stay), bool)
        yield Facts(
            stay=flow.stay,
            date=flow.date,
            keys={name: np.broadcast_to(key, len(flow.stay)) for name, key in keys.items()},
            rows={"count": every_flow},
            devices={"visitors": every_flow},
        )


def _moves(stay: Ints, date: Ints, position: Ints, membership: Membership) -> _Flows:
    """From each row to the stay's next, on the date of arrival. A move leaves its origin and enters its destination."""
    rows_before_a_change = np.flatnonzero((np.diff(stay) == 0) & (np.diff(position) != 0))
    change, place_before = membership.places_of(position[rows_before_a_change])
    has_left = ~membership.holds(place_before, position[rows_before_a_change[change] + 1])
    departure_row = rows_before_a_change[change[has_left]]
    origin = place_before[has_left]

    departure, place_after = membership.places_of(position[departure_row + 1])
    has_entered = ~membership.holds(place_after, position[departure_row[departure]])
    move = departure[has_entered]
    arrival_row = departure_row[move] + 1
    destination = place_after[has_entered]
    return _Flows(stay=stay[arrival_row], date=date[arrival_row], origin=origin[move], destination=destination)


def _lengths(stays: Stays, nights: Nights, places: Places, membership: Membership) -> _Flows:
    """A stay's nights at each place where it has any, on its last date. Under `(all)`, a stay may have none."""
    night, place = membership.places_of(nights.position)
    lengths = pd.DataFrame({"stay": nights.stay[night], "place": place}).value_counts(sort=False).reset_index()
    same_day_stays = np.setdiff1d(np.arange(len(stays)), nights.stay)
    lengths = pd.concat([lengths, pd.DataFrame({"stay": same_day_stays, "place": places.all, "count": 0})])
    stay = lengths["stay"].to_numpy()
    return _Flows(
        stay=stay,
        date=stays.date[stays.last_event[stay]],
        destination=lengths["place"].to_numpy(),
        nights=lengths["count"].to_numpy(),
    )


def _pairs_visited(stays: Stays, visits: Visits, places: Places, period: Period) -> _Flows:
    """Each two named places at which a stay has events in one period. A pair stands once."""
    table = pd.DataFrame({"stay": visits.stay, "date": first_date(visits.date, period), "place": visits.place})
    table = table[table["place"] < places.others].drop_duplicates().sort_values(["stay", "date", "place"])
    later_rows = table.groupby(["stay", "date"]).cumcount(ascending=False).to_numpy()
    next_row = np.arange(len(table)) + 1
    one, other = expand_ranges(next_row, next_row + later_rows)
    place = table["place"].to_numpy()
    return _Flows(
        stay=table["stay"].to_numpy()[one],
        date=table["date"].to_numpy()[one],
        origin=place[one],
        destination=place[other],
    )

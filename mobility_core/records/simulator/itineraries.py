"""Where each party is through each day: sights, transfers and the way back to the lodging.

A time of day is in hours from midnight, so 9.5 is half past nine.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records.simulator.parties import Days, Parties, choose
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes
from mobility_core.units import HOURS_PER_DAY


class _HourRange(NamedTuple):
    """A length of time that is drawn evenly between two bounds."""

    low: float
    high: float

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(self.low, self.high, count)


EARLIEST_ENTRY = 7  # into the country
FIRST_LODGING_BY = 20  # a party enters early enough to reach its first lodging at about this time
ENTRY_OPEN_UNTIL = 8  # a party may enter until this time, however long its way is
HOURS_AT_ENTRY = _HourRange(0.2, 1)  # spent at the gateway on the first day
HOURS_AT_EXIT = _HourRange(0.2, 2)  # spent at the gateway on the last day
CHECK_IN_HOURS = _HourRange(0.3, 1.2)  # at a new lodging, before the party goes out

USUAL_START = 9.3  # when a party leaves its lodging
START_SPREAD = 1  # the standard deviation, in hours
EARLIEST_START = 6
LATEST_START = 12
USUAL_RETURN = 20  # when a party wants to be back
RETURN_SPREAD = 1.8  # the standard deviation, in hours
LATEST_RETURN = 23.5

REST_SHARE = 0.15  # of days without a transfer, spent at the lodging
MAX_SIGHTS = 11  # in a day
VISIT_HOURS = 0.6  # at a place with no appeal
FAME_HOURS = 0.07  # added to a visit for each unit of the square root of the sight's appeal
VISIT_TO_TRAVEL = 2  # a visit usually lasts at least this many times the way there
VISIT_SPREAD = 0.25  # of the logarithm of a visit's length

_NO_PLACE = -1


@dataclass(frozen=True)
class Stops:
    """The places where parties are or pass through, in no particular order. All the arrays are (stops,)."""

    day: Ints  # an index into Days
    place: Ints
    since: Floats  # hours from the midnight that begins the day
    until: Floats  # equal to `since` at a place that is only passed

    @property
    def is_overnight(self) -> Bools:
        """Whether the stop is the night's stay, at either end of the day."""
        is_overnight: Bools = (self.since == 0) | (self.until == HOURS_PER_DAY)
        return is_overnight


class _Timeline:
    """The days as they unfold: where each day's party is, since when, and the stops that it has left."""

    def __init__(self, place: Ints, since: Floats, roads: Roads) -> None:
        self.place = place.copy()  # (days,)
        self.since = since.copy()  # (days,)
        self.roads = roads
        self._past_stops: list[Stops] = []

    def travel(self, day: Ints, leaving: Floats, target: Ints) -> None:
        """On each of these days, go to the target at the time `leaving`, unless the party is there already."""
        is_elsewhere = self.place[day] != target
        day = day[is_elsewhere]
        leaving = leaving[is_elsewhere]
        target = target[is_elsewhere]
        origin = self.place[day]
        self._past_stops.append(Stops(day=day, place=origin, since=self.since[day], until=leaving))

        passed = self.roads.waypoints(origin, target)
        passing = leaving[passed.leg] + passed.hours
        self._past_stops.append(Stops(day=day[passed.leg], place=passed.place, since=passing, until=passing))

        self.place[day] = target
        self.since[day] = leaving + self.roads.hours(origin, target)

    def finish(self, until: Floats) -> Stops:
        """All the stops, where each day's final one lasts `until` this time."""
        final_stops = Stops(day=np.arange(len(until)), place=self.place, since=self.since, until=until)
        parts = [*self._past_stops, final_stops]
        return Stops(
            day=np.concatenate([part.day for part in parts]),
            place=np.concatenate([part.place for part in parts]),
            since=np.concatenate([part.since for part in parts]),
            until=np.concatenate([part.until for part in parts]),
        )


def draw_stops(parties: Parties, days: Days, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Stops:
    """A day begins with its transfer, if it has one, and goes on to sights for as long as there is time."""
    count = len(days)
    transfer_hours = roads.hours(days.morning, days.evening)
    latest_entry = np.maximum(FIRST_LODGING_BY - transfer_hours, ENTRY_OPEN_UNTIL)
    entry_time = rng.uniform(EARLIEST_ENTRY, latest_entry)
    timeline = _Timeline(days.morning, since=np.where(days.is_arrival, entry_time, 0), roads=roads)

    leaving_gateway = entry_time + HOURS_AT_ENTRY.draw(count, rng)
    leaving_lodging = rng.normal(USUAL_START, START_SPREAD, count).clip(EARLIEST_START, LATEST_START)
    leaving = np.where(days.is_arrival, leaving_gateway, leaving_lodging)
    timeline.travel(np.arange(count), leaving, days.evening)
    checked_in = timeline.since + CHECK_IN_HOURS.draw(count, rng)
    ready = np.where(days.has_transfer, checked_in, leaving)

    is_resting = ~days.has_transfer & (rng.random(count) < REST_SHARE)
    sees_no_sights = is_resting | days.is_departure | parties.is_stationary[days.party]
    back_by = np.minimum(rng.normal(USUAL_RETURN, RETURN_SPREAD, count), LATEST_RETURN)
    nationality = parties.nationality[days.party]
    _see_sights(timeline, np.flatnonzero(~sees_no_sights), ready, back_by, nationality, tastes, rng)

    exit_time = timeline.since + HOURS_AT_EXIT.draw(count, rng)
    return timeline.finish(until=np.where(days.is_departure, exit_time, HOURS_PER_DAY))


def _see_sights(
    timeline: _Timeline,
    day: Ints,
    ready: Floats,
    back_by: Floats,
    nationality: Ints,
    tastes: Tastes,
    rng: np.random.Generator,
) -> None:
    """On the days `day`, go from sight to sight, and back to the lodging. The other arrays cover all the days.

    No sight is seen twice in a day, except its hub: the first destination, such as a city's centre, that is seen.
    """
    roads = timeline.roads
    lodging = timeline.place.copy()
    ready = ready.copy()  # when each party is ready to move on
    usual_visit_hours = VISIT_HOURS + FAME_HOURS * np.sqrt(tastes.appeal)
    hub = np.full(len(lodging), _NO_PLACE)
    ruled_out = np.full((len(lodging), MAX_SIGHTS), _NO_PLACE)

    for number in range(MAX_SIGHTS):
        here = timeline.place[day]
        weights = tastes.sights.outing_weight if number == 0 else tastes.sights.onward_weight
        sight = _choose_sights(tastes, here, weights[here], nationality[day], ruled_out[day, :number], rng)
        travel_hours = roads.hours(here, sight)
        visit_hours = np.maximum(usual_visit_hours[sight], VISIT_TO_TRAVEL * travel_hours)
        visit_hours *= rng.lognormal(0, VISIT_SPREAD, len(day))
        visit_end = ready[day] + travel_hours + visit_hours
        has_time: Bools = visit_end + roads.hours(sight, lodging[day]) <= back_by[day]
        timeline.travel(day, ready[day], np.where(has_time, sight, lodging[day]))

        day = day[has_time]  # the other parties have gone back
        sight = sight[has_time]
        ready[day] = visit_end[has_time]
        becomes_hub = (hub[day] == _NO_PLACE) & np.isin(sight, tastes.destination)
        hub[day[becomes_hub]] = sight[becomes_hub]
        ruled_out[day, number] = np.where(sight == hub[day], _NO_PLACE, sight)
    timeline.travel(day, ready[day], lodging[day])


def _choose_sights(
    tastes: Tastes, here: Ints, weights: Floats, nationality: Ints, ruled_out: Ints, rng: np.random.Generator
) -> Ints:
    """The next sight of n parties, from the (n, options) weights of those seen from `here`, but none `ruled_out`."""
    options = tastes.sights.place[here]
    weights = weights * tastes.liking[nationality[:, None], options]
    for earlier_sight in ruled_out.T:
        weights[options == earlier_sight[:, None]] = 0
    return options[np.arange(len(here)), choose(weights, rng)]

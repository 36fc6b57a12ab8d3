"""Where each party is through each day: sights, transfers and the way back to the lodging.

A time of day is in hours from midnight, so 9.5 is half past nine.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records.simulator.parties import Days, Kind, Parties, choose
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes
from mobility_core.records.simulator.week import weekday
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
HOURS_AT_ENTRY = _HourRange(0.2, 1)  # spent at the airport or the port on the first day
HOURS_AT_EXIT = _HourRange(0.2, 2)  # the same, on the last day
HOURS_AT_BORDER = _HourRange(0.05, 0.3)  # in place of either, for those who cross by land
CHECK_IN_HOURS = _HourRange(0.3, 1.2)  # at a new lodging, before the party goes out

LATEST_EXCURSION_ENTRY = 13
LATEST_CRUISE_ENTRY = 9  # when the last passengers go ashore
HOURS_AT_GOAL = _HourRange(1, 3)  # of an excursion, or of a day ashore
BREAK_HOURS = _HourRange(0.2, 0.9)  # on a drive through the country
DAY_TRIP_RETURN = _HourRange(15, 21)  # when an excursionist wants to be back at the border
ALL_ABOARD = _HourRange(16, 18)  # when a cruise's passengers want to be back at the port
ERRAND_SHARE = 0.5  # of excursions, which have one goal, such as a market, and see no other sights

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
    """A day begins with the journey to its goal, if it has one, and goes on to sights for as long as there is time."""
    count = len(days)
    every_day = np.arange(count)
    kind = parties.kind[days.party]
    entry_time = rng.uniform(EARLIEST_ENTRY, _latest_entry(days, kind, roads))
    timeline = _Timeline(days.morning, since=np.where(days.is_arrival, entry_time, 0), roads=roads)

    leaving_gateway = entry_time + _draw_gateway_hours(days.morning, HOURS_AT_ENTRY, tastes, rng)
    leaving_lodging = rng.normal(USUAL_START, START_SPREAD, count).clip(EARLIEST_START, LATEST_START)
    leaving = np.where(days.is_arrival, leaving_gateway, leaving_lodging)
    timeline.travel(every_day, leaving, days.goal)
    ready = np.maximum(timeline.since, leaving) + _draw_hours_at_goal(days, kind, rng)

    sightseeing = np.flatnonzero(_draw_sees_sights(days, kind, rng))
    back_by = _draw_return_times(kind, rng)
    ready = _see_sights(timeline, days, sightseeing, ready, back_by, parties.nationality[days.party], tastes, rng)
    timeline.travel(every_day, ready, days.evening)

    exit_time = np.maximum(timeline.since, ready) + _draw_gateway_hours(days.evening, HOURS_AT_EXIT, tastes, rng)
    return timeline.finish(until=np.where(days.is_departure, exit_time, HOURS_PER_DAY))


def _latest_entry(days: Days, kind: Ints, roads: Roads) -> Floats:
    latest = np.maximum(FIRST_LODGING_BY - roads.hours(days.morning, days.evening), ENTRY_OPEN_UNTIL)
    latest[kind == Kind.EXCURSIONIST] = LATEST_EXCURSION_ENTRY
    latest[kind == Kind.CRUISE] = LATEST_CRUISE_ENTRY
    return latest


def _draw_gateway_hours(gateway: Ints, usual: _HourRange, tastes: Tastes, rng: np.random.Generator) -> Floats:
    count = len(gateway)
    return np.where(tastes.is_border[gateway], HOURS_AT_BORDER.draw(count, rng), usual.draw(count, rng))


def _draw_hours_at_goal(days: Days, kind: Ints, rng: np.random.Generator) -> Floats:
    count = len(days)
    checks_in = days.has_transfer & ~days.is_departure
    hours = np.where(checks_in, CHECK_IN_HOURS.draw(count, rng), 0)
    hours = np.where(np.isin(kind, [Kind.EXCURSIONIST, Kind.CRUISE]), HOURS_AT_GOAL.draw(count, rng), hours)
    return np.where(kind == Kind.TRANSIT, BREAK_HOURS.draw(count, rng), hours)


def _draw_sees_sights(days: Days, kind: Ints, rng: np.random.Generator) -> Bools:
    draw = rng.random(len(days))
    is_resting = ~days.has_transfer & (draw < REST_SHARE)
    on_holiday = np.isin(kind, [Kind.TOURIST, Kind.RESIDENT]) & ~is_resting & ~days.is_departure
    on_excursion = (kind == Kind.EXCURSIONIST) & (draw >= ERRAND_SHARE)
    sees_sights: Bools = on_holiday | on_excursion | (kind == Kind.CRUISE)
    return sees_sights


def _draw_return_times(kind: Ints, rng: np.random.Generator) -> Floats:
    count = len(kind)
    back_by = np.minimum(rng.normal(USUAL_RETURN, RETURN_SPREAD, count), LATEST_RETURN)
    back_by = np.where(kind == Kind.EXCURSIONIST, DAY_TRIP_RETURN.draw(count, rng), back_by)
    return np.where(kind == Kind.CRUISE, ALL_ABOARD.draw(count, rng), back_by)


def _see_sights(
    timeline: _Timeline,
    days: Days,
    day: Ints,
    ready: Floats,
    back_by: Floats,
    nationality: Ints,
    tastes: Tastes,
    rng: np.random.Generator,
) -> Floats:
    """On the days `day`, go from sight to sight while there is time to get back. The other arrays cover all the days.

    No sight is seen twice in a day, except its hub: the first destination, such as a city's centre, that is seen.
    Gives the time at which each party is ready to go back.
    """
    roads = timeline.roads
    ready = ready.copy()  # when each party is ready to move on
    usual_visit_hours = VISIT_HOURS + FAME_HOURS * np.sqrt(tastes.appeal)
    hub = np.full(len(days), _NO_PLACE)
    ruled_out = np.full((len(days), MAX_SIGHTS), _NO_PLACE)

    for number in range(MAX_SIGHTS):
        here = timeline.place[day]
        weights = tastes.sights.outing_weight if number == 0 else tastes.sights.onward_weight
        is_open = tastes.is_open[weekday(days.date[day])[:, None], tastes.sights.place[here]]
        sight = _choose_sights(tastes, here, weights[here] * is_open, nationality[day], ruled_out[day, :number], rng)
        travel_hours = roads.hours(here, sight)
        visit_hours = np.maximum(usual_visit_hours[sight], VISIT_TO_TRAVEL * travel_hours)
        visit_hours *= rng.lognormal(0, VISIT_SPREAD, len(day))
        visit_end = ready[day] + travel_hours + visit_hours
        has_time: Bools = visit_end + roads.hours(sight, days.evening[day]) <= back_by[day]

        day = day[has_time]  # the other parties see no more
        sight = sight[has_time]
        timeline.travel(day, ready[day], sight)
        ready[day] = visit_end[has_time]
        becomes_hub = (hub[day] == _NO_PLACE) & np.isin(sight, tastes.destination)
        hub[day[becomes_hub]] = sight[becomes_hub]
        ruled_out[day, number] = np.where(sight == hub[day], _NO_PLACE, sight)
    return ready


def _choose_sights(
    tastes: Tastes, here: Ints, weights: Floats, nationality: Ints, ruled_out: Ints, rng: np.random.Generator
) -> Ints:
    """The next sight of n parties, from the (n, options) weights of those seen from `here`, but none `ruled_out`."""
    options = tastes.sights.place[here]
    weights = weights * tastes.liking[nationality[:, None], options]
    for earlier_sight in ruled_out.T:
        weights[options == earlier_sight[:, None]] = 0
    return options[np.arange(len(here)), choose(weights, rng)]

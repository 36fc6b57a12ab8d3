"""Where each party is through each day: sights, transfers and the way back to the lodging."""

from dataclasses import dataclass

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records.simulator.parties import Days, Parties, choose
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes

REST_SHARE = 0.15  # of days without a transfer, spent at the lodging
MAX_SIGHTS = 11
VISIT_HOURS = 0.6  # at an ordinary town; famous sights hold visitors longer
FAME_HOURS = 0.07  # for each unit of the square root of a sight's draw
VISIT_TO_TRAVEL = 2  # a visit usually lasts at least this many times the way there
VISIT_SPREAD = 0.25  # of the logarithm of a visit's length
LATEST_RETURN = 23.5


@dataclass(frozen=True)
class Stops:
    """The places where parties are or pass through. Times are hours from the midnight that begins `day`."""

    day: Ints  # an index into Days
    place: Ints
    since: Floats
    until: Floats  # equal to `since` at a place that is only passed
    lodged: Bools  # the night's stay, at either end of the day


class _Diary:
    """The days as they unfold: where each party is, since when, and the stops that it has left."""

    def __init__(self, place: Ints, since: Floats, roads: Roads) -> None:
        self.place, self.since, self.roads = place.copy(), since.copy(), roads
        self.stops: list[tuple[Ints, Ints, Floats, Floats]] = []

    def travel(self, day: Ints, leaving: Floats, target: Ints) -> None:
        going = self.place[day] != target
        day, leaving, target = day[going], leaving[going], target[going]
        origin = self.place[day]
        leg, passed, hours = self.roads.waypoints(origin, target)
        passing = leaving[leg] + hours
        self.stops += [(day, origin, self.since[day], leaving), (day[leg], passed, passing, passing)]
        self.place[day], self.since[day] = target, leaving + self.roads.hours(origin, target)

    def close(self, until: Floats) -> Stops:
        final = (np.arange(len(until)), self.place, self.since, until)
        day, place, since, until = (np.concatenate(column) for column in zip(*self.stops, final, strict=True))
        return Stops(day, place, since, until, (since == 0) | (until == 24))


def draw_stops(parties: Parties, days: Days, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Stops:
    """A day begins with its transfer, if it has one, and goes on to sights for as long as there is time."""
    count = len(days.party)
    everyone = np.arange(count)
    transfer_hours = roads.hours(days.morning, days.evening)
    landing = rng.uniform(7, np.maximum(20 - transfer_hours, 8))
    diary = _Diary(days.morning, np.where(days.first, landing, 0), roads)
    ready = np.where(days.first, landing + rng.uniform(0.2, 1, count), rng.normal(9.3, 1, count).clip(6, 12))
    diary.travel(everyone, ready, days.evening)
    transfer = days.morning != days.evening
    ready = np.where(transfer, diary.since + rng.uniform(0.3, 1.2, count), ready)

    resting = ~transfer & (rng.random(count) < REST_SHARE)
    out = ~(resting | days.last | parties.stationary[days.party])
    home_by = np.minimum(rng.normal(20, 1.8, count), LATEST_RETURN)
    _see_sights(diary, np.flatnonzero(out), ready, home_by, parties.nationality[days.party], tastes, rng)
    return diary.close(np.where(days.last, diary.since + rng.uniform(0.2, 2, count), 24))


def _see_sights(
    diary: _Diary,
    day: Ints,
    ready: Floats,
    home_by: Floats,
    nationality: Ints,
    tastes: Tastes,
    rng: np.random.Generator,
) -> None:
    """Go from sight to sight, and back to the lodging by `home_by`. Only the day's first centre is seen twice."""
    lodging, ready, roads = diary.place.copy(), ready.copy(), diary.roads
    usual_hours = VISIT_HOURS + FAME_HOURS * np.sqrt(tastes.draw)
    seen, centre = np.full((len(lodging), MAX_SIGHTS), -1), np.full(len(lodging), -1)
    for number in range(MAX_SIGHTS):
        here = diary.place[day]
        options = tastes.sight[here]
        weights = (tastes.onward_weight if number else tastes.outing_weight)[here]
        weights *= tastes.liking[nationality[day, None], options]
        for earlier in seen[day, :number].T:
            weights *= options != earlier[:, None]
        sight = options[np.arange(len(day)), choose(weights, rng)]
        way = roads.hours(here, sight)
        visit = np.maximum(usual_hours[sight], VISIT_TO_TRAVEL * way) * rng.lognormal(0, VISIT_SPREAD, len(day))
        done = ready[day] + way + visit
        fits: Bools = done + roads.hours(sight, lodging[day]) <= home_by[day]
        diary.travel(day, ready[day], np.where(fits, sight, lodging[day]))
        day = day[fits]
        sight, ready[day] = sight[fits], done[fits]
        centre[day] = np.where((centre[day] < 0) & np.isin(sight, tastes.destination), sight, centre[day])
        seen[day, number] = np.where(sight == centre[day], -1, sight)
    diary.travel(day, ready[day], lodging[day])

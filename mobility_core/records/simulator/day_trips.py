"""The days of those who spend no night in the country: excursions, calls of cruise ships, and drives through it."""

import numpy as np

from mobility_core.arrays import Floats, Ints, expand_ranges
from mobility_core.records.simulator.country import Country
from mobility_core.records.simulator.parties import Days, Kind, Parties, choose
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes
from mobility_core.records.simulator.week import (
    CRUISE_RHYTHM,
    EXCURSION_RHYTHM,
    TRANSIT_RHYTHM,
    draw_first_dates,
    weekday,
)
from mobility_core.units import DAYS_PER_WEEK

EXCURSION_COUNT_CHANCES = (0.8, 0.13, 0.07)  # that a party makes one, two or three excursions, a week apart
EXCURSION_HOURS = 0.5  # each such stretch from the border divides the pull of a goal by e
SHORE_HOURS = 1.0  # the same, from a cruise ship's port
MAX_GOAL_HOURS = 2  # from either

TRANSIT_HOURS = 3  # each such stretch of driving divides the pull of a way out by e
MIN_TRANSIT_HOURS = 1  # a nearer border is no way through the country
MAX_TRANSIT_HOURS = 7
HOMEWARD_SHARE = 0.5  # of drives, which end at the party's own border


def draw_day_trips(
    parties: Parties, season_days: int, country: Country, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> list[Days]:
    """The days of each kind of day tripper. Every party has at least one within the season."""
    return [
        _draw_excursions(parties, season_days, tastes, roads, rng),
        _draw_cruises(parties, season_days, country, tastes, roads, rng),
        _draw_transits(parties, season_days, country, tastes, roads, rng),
    ]


def _draw_excursions(
    parties: Parties, season_days: int, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> Days:
    """From the party's own border to any town or sight near it, and back. Some parties come again."""
    party = np.flatnonzero(parties.kind == Kind.EXCURSIONIST)
    own_border = _draw_borders(parties.nationality[party], tastes, rng)
    counts = 1 + rng.choice(len(EXCURSION_COUNT_CHANCES), len(party), p=EXCURSION_COUNT_CHANCES)
    first_date = draw_first_dates((counts - 1) * DAYS_PER_WEEK, season_days, EXCURSION_RHYTHM, rng)

    owner, week = expand_ranges(np.zeros_like(counts), counts)
    date = first_date[owner] + week * DAYS_PER_WEEK
    border = own_border[owner]
    goal = _draw_goals(border, date, tastes.appeal, EXCURSION_HOURS, tastes, roads, rng)
    return _one_day_each(party[owner], date, entry=border, goal=goal, way_out=border)


def _draw_cruises(
    parties: Parties, season_days: int, country: Country, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> Days:
    """From each of the ship's ports to a famous place, and back."""
    party = np.flatnonzero(parties.kind == Kind.CRUISE)
    cruises = country.guide.cruises
    ports = np.concatenate([country.places(names) for names in cruises])
    port_offsets = np.cumsum([0] + [len(names) for names in cruises])
    cruise = rng.integers(len(cruises), size=len(party))
    counts = np.diff(port_offsets)[cruise]
    first_date = draw_first_dates(counts - 1, season_days, CRUISE_RHYTHM, rng)

    owner, day_of_cruise = expand_ranges(np.zeros_like(counts), counts)
    date = first_date[owner] + day_of_cruise
    port = ports[port_offsets[cruise[owner]] + day_of_cruise]
    goal = _draw_goals(port, date, tastes.appeal * tastes.is_famous, SHORE_HOURS, tastes, roads, rng)
    return _one_day_each(party[owner], date, entry=port, goal=goal, way_out=port)


def _draw_transits(
    parties: Parties, season_days: int, country: Country, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> Days:
    """Between the party's own border and another, or a ferry. The day's goal is a break in a town on the way."""
    party = np.flatnonzero(parties.kind == Kind.TRANSIT)
    date = draw_first_dates(np.zeros_like(party), season_days, TRANSIT_RHYTHM, rng)
    own_border = _draw_borders(parties.nationality[party], tastes, rng)
    far_ends = country.places(country.guide.borders + country.guide.ferry_ports)
    hours = roads.hours(own_border[:, None], far_ends)
    is_way_through = (hours >= MIN_TRANSIT_HOURS) & (hours <= MAX_TRANSIT_HOURS)
    far_end = far_ends[choose(np.where(is_way_through, np.exp(-hours / TRANSIT_HOURS), 0), rng)]

    is_homeward = rng.random(len(party)) < HOMEWARD_SHARE
    entry = np.where(is_homeward, far_end, own_border)
    way_out = np.where(is_homeward, own_border, far_end)

    passed = roads.waypoints(entry, way_out)
    shuffled = rng.permutation(len(passed.leg))
    drive, first_of_drive = np.unique(passed.leg[shuffled], return_index=True)
    break_place = way_out.copy()  # where the road passes no town
    break_place[drive] = passed.place[shuffled[first_of_drive]]
    return _one_day_each(party, date, entry=entry, goal=break_place, way_out=way_out)


def _draw_borders(nationality: Ints, tastes: Tastes, rng: np.random.Generator) -> Ints:
    """For each party, one of its nationality's gateways by land."""
    weights = tastes.gateway_weight[nationality] * tastes.is_border[tastes.gateway]
    return tastes.gateway[choose(weights, rng)]


def _draw_goals(
    start: Ints, date: Ints, appeal: Floats, reach_hours: float, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> Ints:
    """For each day, a place that is open. Each `reach_hours` from the start divide a place's appeal by e."""
    goal = np.empty_like(start)
    every_place = np.arange(len(appeal))
    for gateway in np.unique(start):
        hours = roads.hours(np.array([gateway]), every_place)
        pull = appeal * np.exp(-hours / reach_hours)
        options = np.flatnonzero((hours <= MAX_GOAL_HOURS) & (pull > 0))
        day = np.flatnonzero(start == gateway)
        is_open = tastes.is_open[:, options][weekday(date[day])]
        goal[day] = options[choose(pull[options] * is_open, rng)]
    return goal


def _one_day_each(party: Ints, date: Ints, entry: Ints, goal: Ints, way_out: Ints) -> Days:
    always = np.ones(len(party), bool)
    return Days(
        party=party, date=date, morning=entry, goal=goal, evening=way_out, is_arrival=always, is_departure=always
    )

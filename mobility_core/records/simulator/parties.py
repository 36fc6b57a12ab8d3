"""Who comes, when, and where they sleep each night."""

from dataclasses import dataclass

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes

PARTY_SIZES = (0.55, 0.33, 0.08, 0.04)  # the chances of one to four devices
RESIDENT_SHARE = 0.02
STATIONARY_SHARE = 0.02
MAX_NIGHTS = 13
RESIDENT_NIGHTS = 45
TRANSFER_HOURS = 1.8  # each such stretch of travel divides the pull of the next destination by e
MAX_TRANSFER_HOURS = 6
REVISIT_FACTOR = 1e-3  # on a destination where the party has already slept
SAME_GATEWAY_FACTOR = 10  # on leaving by the gateway of arrival


@dataclass(frozen=True)
class Parties:
    """People who travel together."""

    size: Ints
    nationality: Ints
    arrival: Ints  # the day of the season; negative if they were already there
    nights: Ints
    resident: Bools
    stationary: Bools


@dataclass(frozen=True)
class Days:
    """Each day of each party within the season, ordered by party and date."""

    party: Ints
    date: Ints
    morning: Ints  # last night's lodging, or the gateway
    evening: Ints  # tonight's lodging, or the gateway
    first: Bools
    last: Bools


def choose(weights: Floats, rng: np.random.Generator) -> Ints:
    """One column of each row of (n, options) weights, in proportion to them."""
    total = weights.cumsum(axis=1)
    chosen: Ints = (total < rng.random((len(total), 1)) * total[:, -1:]).sum(axis=1)
    return chosen


def draw_parties(users: int, season_days: int, tastes: Tastes, rng: np.random.Generator) -> Parties:
    """Parties of `users` devices in all, each in the country on at least one day of the season."""
    ends = (1 + rng.choice(len(PARTY_SIZES), users, p=PARTY_SIZES)).cumsum()
    size = np.diff(np.append(ends[ends < users], users), prepend=0)
    count = len(size)
    nationality = rng.choice(len(tastes.code), count, p=tastes.share / tastes.share.sum())
    kind = rng.random(count)
    resident, stationary = kind < RESIDENT_SHARE, kind > 1 - STATIONARY_SHARE
    nights = np.minimum(1 + rng.poisson(rng.gamma(4, (tastes.nights[nationality] - 1) / 4)), MAX_NIGHTS)
    nights[resident] = RESIDENT_NIGHTS
    return Parties(size, nationality, rng.integers(-nights, season_days), nights, resident, stationary)


def draw_days(parties: Parties, season_days: int, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Days:
    """Parties enter by a gateway, move on to destinations that they have not seen, and leave by a gateway."""
    party, number = expand_ranges(np.zeros_like(parties.nights), parties.nights + 1)
    first, last = number == 0, number == parties.nights[party]
    nationality = parties.nationality
    entry = tastes.gateway[choose(tastes.gateway_weight[nationality], rng)]
    hours = roads.hours(np.arange(len(tastes.draw))[:, None], tastes.destination)
    nearness = np.exp(-hours / TRANSFER_HOURS) * (hours <= MAX_TRANSFER_HOURS)
    wishes = tastes.destination_weight[nationality]
    restless = tastes.moves[nationality] * ~parties.resident

    lodging, evening, day_zero = entry.copy(), np.empty_like(party), np.flatnonzero(first)
    for night in range(parties.nights.max()):
        present = np.flatnonzero(parties.nights > night)
        movers = present[rng.random(len(present)) < restless[present]] if night else present
        destination = choose(wishes[movers] * nearness[lodging[movers]], rng)
        wishes[movers, destination] *= REVISIT_FACTOR
        spot = destination + rng.random(len(movers))
        lodging[movers] = tastes.lodging[np.searchsorted(tastes.lodging_bound[:-1], spot)]
        evening[day_zero[present] + night] = lodging[present]

    exits = tastes.gateway_weight[nationality] * np.where(tastes.gateway == entry[:, None], SAME_GATEWAY_FACTOR, 1)
    exits *= np.exp(-roads.hours(lodging[:, None], tastes.gateway) / TRANSFER_HOURS)
    evening[last] = tastes.gateway[choose(exits, rng)]
    morning = np.roll(evening, 1)
    morning[first] = entry
    still = parties.stationary[party]
    morning[still] = evening[still] = lodging[party[still]]
    date = parties.arrival[party] + number
    kept = (date >= 0) & (date < season_days)
    return Days(party[kept], date[kept], morning[kept], evening[kept], first[kept], last[kept])

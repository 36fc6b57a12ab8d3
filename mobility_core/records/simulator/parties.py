"""Who comes, when, and where they sleep each night."""

from dataclasses import dataclass

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes

PARTY_SIZE_CHANCES = (0.55, 0.33, 0.08, 0.04)  # of one to four devices
RESIDENT_SHARE = 0.02  # of parties, who stay long at one lodging
STATIONARY_SHARE = 0.02  # of parties, whose devices never move
NIGHTS_SHAPE = 4  # of the gamma distribution of a party's expected nights: the higher, the nearer to the mean
MAX_NIGHTS = 13  # of a visitor
RESIDENT_NIGHTS = 45

TRANSFER_HOURS = 1.8  # each such stretch of travel divides the pull of the next destination by e
MAX_TRANSFER_HOURS = 6  # from one lodging to the next destination
REVISIT_FACTOR = 1e-3  # on a destination where the party has already slept
SAME_GATEWAY_FACTOR = 10  # on leaving by the gateway of arrival


@dataclass(frozen=True)
class Parties:
    """People who travel together. All the arrays are (parties,)."""

    size: Ints  # the number of devices
    nationality: Ints
    arrival: Ints  # the day of the season, which is negative if they were already there
    nights: Ints
    is_resident: Bools
    is_stationary: Bools


@dataclass(frozen=True)
class Days:
    """Each day of each party within the season, ordered by party and date. All the arrays are (days,)."""

    party: Ints
    date: Ints  # the day of the season
    morning: Ints  # last night's lodging, or the gateway
    evening: Ints  # tonight's lodging, or the gateway
    is_arrival: Bools
    is_departure: Bools

    def __len__(self) -> int:
        return len(self.party)

    @property
    def has_transfer(self) -> Bools:
        """Whether the day ends at another place than it began."""
        has_transfer: Bools = self.morning != self.evening
        return has_transfer


def choose(weights: Floats, rng: np.random.Generator) -> Ints:
    """One column of each row of (n, options) weights, in proportion to them."""
    cumulative = weights.cumsum(axis=1)
    totals = cumulative[:, -1]
    draw = rng.random(len(weights)) * totals
    chosen: Ints = (cumulative < draw[:, None]).sum(axis=1)
    return chosen


def draw_parties(users: int, season_days: int, tastes: Tastes, rng: np.random.Generator) -> Parties:
    """Parties of `users` devices in all, each in the country on at least one day of the season."""
    size = _draw_sizes(users, rng)
    nationality = rng.choice(len(tastes.code), len(size), p=tastes.share / tastes.share.sum())

    kind_draw = rng.random(len(size))  # one draw for both kinds, so that no party is of both
    is_resident = kind_draw < RESIDENT_SHARE
    is_stationary = kind_draw > 1 - STATIONARY_SHARE

    mean_extra_nights = tastes.mean_nights[nationality] - 1  # every party stays one night
    extra_nights = rng.poisson(rng.gamma(NIGHTS_SHAPE, mean_extra_nights / NIGHTS_SHAPE))
    nights = np.minimum(1 + extra_nights, MAX_NIGHTS)
    nights[is_resident] = RESIDENT_NIGHTS
    return Parties(
        size=size,
        nationality=nationality,
        arrival=rng.integers(-nights, season_days),
        nights=nights,
        is_resident=is_resident,
        is_stationary=is_stationary,
    )


def draw_days(parties: Parties, season_days: int, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Days:
    """Parties enter by a gateway, move on to destinations that they have not seen, and leave by a gateway."""
    entry = tastes.gateway[choose(tastes.gateway_weight[parties.nationality], rng)]
    lodging_by_night = _draw_lodgings(parties, entry, tastes, roads, rng)
    last_lodging = lodging_by_night[:, -1]
    exit_gateway = _draw_exits(parties, entry, last_lodging, tastes, roads, rng)

    party, day_of_trip = expand_ranges(np.zeros_like(parties.nights), parties.nights + 1)
    is_arrival = day_of_trip == 0
    is_departure = day_of_trip == parties.nights[party]
    evening = np.empty_like(party)
    evening[~is_departure] = lodging_by_night[party[~is_departure], day_of_trip[~is_departure]]
    evening[is_departure] = exit_gateway
    morning = np.roll(evening, 1)
    morning[is_arrival] = entry

    is_stationary = parties.is_stationary[party]
    morning = np.where(is_stationary, last_lodging[party], morning)
    evening = np.where(is_stationary, last_lodging[party], evening)

    date = parties.arrival[party] + day_of_trip
    in_season = (date >= 0) & (date < season_days)
    return Days(
        party=party[in_season],
        date=date[in_season],
        morning=morning[in_season],
        evening=evening[in_season],
        is_arrival=is_arrival[in_season],
        is_departure=is_departure[in_season],
    )


def _draw_sizes(users: int, rng: np.random.Generator) -> Ints:
    """Sizes that add up to `users`. More are drawn than are needed, and the last party that is needed is cut short."""
    sizes = 1 + rng.choice(len(PARTY_SIZE_CHANCES), users, p=PARTY_SIZE_CHANCES)
    devices_so_far = sizes.cumsum()
    party_ends = np.append(devices_so_far[devices_so_far < users], users)
    return np.diff(party_ends, prepend=0)


def _draw_lodgings(parties: Parties, entry: Ints, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Ints:
    """(parties, most nights) where each party sleeps. After a party has left, its last lodging is repeated."""
    hours = roads.hours_from_everywhere(tastes.destination)
    nearness = np.where(hours <= MAX_TRANSFER_HOURS, np.exp(-hours / TRANSFER_HOURS), 0)  # (places, destinations)
    weights = tastes.destination_weight[parties.nationality]  # (parties, destinations)
    move_chance = np.where(parties.is_resident, 0, tastes.move_chance[parties.nationality])

    place = entry.copy()
    lodging_by_night = np.empty((len(place), parties.nights.max()), place.dtype)
    for night in range(parties.nights.max()):
        present = np.flatnonzero(parties.nights > night)
        is_first_night = night == 0  # when every party moves on from its gateway
        movers = present if is_first_night else present[rng.random(len(present)) < move_chance[present]]
        destination = choose(weights[movers] * nearness[place[movers]], rng)
        weights[movers, destination] *= REVISIT_FACTOR
        place[movers] = tastes.lodgings.choose(destination, rng)
        lodging_by_night[:, night] = place
    return lodging_by_night


def _draw_exits(
    parties: Parties, entry: Ints, last_lodging: Ints, tastes: Tastes, roads: Roads, rng: np.random.Generator
) -> Ints:
    """(parties,) the gateway that each leaves by: most often the one that it came by, or one that is near."""
    is_entry = tastes.gateway == entry[:, None]
    weights = tastes.gateway_weight[parties.nationality] * np.where(is_entry, SAME_GATEWAY_FACTOR, 1)
    weights *= np.exp(-roads.hours(last_lodging[:, None], tastes.gateway) / TRANSFER_HOURS)
    return tastes.gateway[choose(weights, rng)]

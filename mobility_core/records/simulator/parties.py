"""Who comes, when, and where they sleep each night."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from mobility_core.arrays import Bools, ExpandedRanges, Floats, Ints, expand_ranges
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.tastes import Tastes
from mobility_core.records.simulator.week import STAY_RHYTHM, draw_first_dates

PARTY_SIZE_CHANCES = (0.55, 0.33, 0.08, 0.04)  # of one to four devices
RESIDENT_SHARE = 0.02  # of the parties who spend a night, those who stay long at one lodging
MACHINE_SHARE = 0.02  # of the same, those whose devices never move
NIGHTS_SHAPE = 4  # of the gamma distribution of a party's expected nights: the higher, the nearer to the mean
MAX_NIGHTS = 13  # of a tourist
RESIDENT_NIGHTS = 45

TRANSFER_HOURS = 1.8  # each such stretch of travel divides the pull of the next destination by e
MAX_TRANSFER_HOURS = 6  # from one lodging to the next destination
REVISIT_FACTOR = 1e-3  # on a destination where the party has already slept
SAME_GATEWAY_FACTOR = 10  # on leaving by the gateway of arrival


class Kind(IntEnum):
    """Why a party is in the country. The last three spend no night there."""

    TOURIST = 0
    RESIDENT = 1
    MACHINE = 2
    EXCURSIONIST = 3  # from across the border, and back the same day
    CRUISE = 4
    TRANSIT = 5  # only drives through


@dataclass(frozen=True)
class Parties:
    """People who travel together. All the arrays are (parties,)."""

    size: Ints  # the number of devices
    nationality: Ints
    kind: Ints
    nights: Ints  # 0 for day trippers

    def select(self, party: Ints) -> "Parties":
        return Parties(
            size=self.size[party], nationality=self.nationality[party], kind=self.kind[party], nights=self.nights[party]
        )

    def devices(self, party: Ints) -> ExpandedRanges:
        """The devices of each of these parties. They are numbered through all the parties."""
        offsets = np.append(0, self.size.cumsum())
        return expand_ranges(offsets[party], offsets[party + 1])


@dataclass(frozen=True)
class Days:
    """A row for each day that a party is in the country. All the arrays are (days,)."""

    party: Ints
    date: Ints  # the day of the season, which is negative before it
    morning: Ints  # last night's lodging, or the gateway
    goal: Ints  # where the party goes first. It is the same as `evening`, except on a day trip
    evening: Ints  # tonight's lodging, or the gateway
    is_arrival: Bools
    is_departure: Bools

    def __len__(self) -> int:
        return len(self.party)

    @property
    def has_transfer(self) -> Bools:
        """Whether the day begins with a journey to its goal."""
        has_transfer: Bools = self.morning != self.goal
        return has_transfer


def days_in_season(parts: list[Days], season_days: int) -> Days:
    """The days of all the parts that fall within the season, ordered by party and date."""
    columns = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Days)}
    days = Days(**columns)
    rows = np.lexsort((days.date, days.party))
    rows = rows[(days.date[rows] >= 0) & (days.date[rows] < season_days)]
    return Days(**{name: column[rows] for name, column in columns.items()})


def choose(weights: Floats, rng: np.random.Generator) -> Ints:
    """One column of each row of (n, options) weights, in proportion to them."""
    cumulative = weights.cumsum(axis=1)
    totals = cumulative[:, -1]
    draw = rng.random(len(weights)) * totals
    chosen: Ints = (cumulative < draw[:, None]).sum(axis=1)
    return chosen


def draw_parties(users: int, tastes: Tastes, rng: np.random.Generator) -> Parties:
    """Parties of `users` devices in all."""
    size = _draw_sizes(users, rng)
    nationality = rng.choice(len(tastes.code), len(size), p=tastes.share / tastes.share.sum())
    kind = choose(_kind_shares(tastes)[nationality], rng)

    mean_extra_nights = tastes.mean_nights[nationality] - 1  # every tourist stays one night
    extra_nights = rng.poisson(rng.gamma(NIGHTS_SHAPE, mean_extra_nights / NIGHTS_SHAPE))
    nights = np.minimum(1 + extra_nights, MAX_NIGHTS)
    nights[kind == Kind.RESIDENT] = RESIDENT_NIGHTS
    nights[np.isin(kind, [Kind.EXCURSIONIST, Kind.CRUISE, Kind.TRANSIT])] = 0
    return Parties(size=size, nationality=nationality, kind=kind, nights=nights)


def draw_stays(everyone: Parties, season_days: int, tastes: Tastes, roads: Roads, rng: np.random.Generator) -> Days:
    """The days of the parties who spend a night, each of which is in the country on at least one day of the season.

    They enter by a gateway, move on to destinations that they have not seen, and leave by a gateway.
    """
    staying = np.flatnonzero(everyone.nights > 0)
    parties = everyone.select(staying)
    arrival = draw_first_dates(parties.nights, season_days, STAY_RHYTHM, rng)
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

    is_machine = parties.kind[party] == Kind.MACHINE
    morning = np.where(is_machine, last_lodging[party], morning)
    evening = np.where(is_machine, last_lodging[party], evening)
    return Days(
        party=staying[party],
        date=arrival[party] + day_of_trip,
        morning=morning,
        goal=evening,
        evening=evening,
        is_arrival=is_arrival,
        is_departure=is_departure,
    )


def _kind_shares(tastes: Tastes) -> Floats:
    """(nationalities, kinds) each kind's share of a nationality's parties."""
    shares = np.zeros((len(tastes.code), len(Kind)))
    for name, share in tastes.day_trip_share.items():
        shares[:, Kind[name.upper()]] = share
    overnight_share = 1 - shares.sum(axis=1)
    shares[:, Kind.RESIDENT] = overnight_share * RESIDENT_SHARE
    shares[:, Kind.MACHINE] = overnight_share * MACHINE_SHARE
    shares[:, Kind.TOURIST] = overnight_share * (1 - RESIDENT_SHARE - MACHINE_SHARE)
    return shares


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
    move_chance = np.where(parties.kind == Kind.RESIDENT, 0, tastes.move_chance[parties.nationality])

    place = entry.copy()
    most_nights = parties.nights.max(initial=1)
    lodging_by_night = np.empty((len(place), most_nights), place.dtype)
    for night in range(most_nights):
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

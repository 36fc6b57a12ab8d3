"""What each nationality likes: its gateways, where it sleeps and what it goes to see. The same for every seed.

A place's appeal is its weight in italy.toml. Its pull on a visitor is that appeal, less for the way there.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records.simulator.country import Country, Guide
from mobility_core.records.simulator.roads import Roads
from mobility_core.records.simulator.week import WEEKDAYS

TASTE_SEED = 0  # tastes are the same in every simulation
DESTINATION_SPREAD = 0.25  # of the logarithm of a nationality's own liking for a destination
LIKING_SPREAD = 0.5  # the same, for a sight
TOWN_APPEAL = 0.3  # of an ordinary town of TOWN_POPULATION. It grows with the square root of the population
TOWN_POPULATION = 10_000

FAMOUS_OPTIONS = 10  # famous sights that a visitor considers from one place
ORDINARY_OPTIONS = 3  # ordinary towns, besides those
OUTING_HOURS = 0.4  # each such stretch of travel divides the pull of a day's first sight by e
ONWARD_HOURS = 0.11  # the same, for the next sight
CIRCUIT_FACTOR = 4  # the pull of the next sight of a well-known circuit, over that of the best other
CONFORMITY = 2.4  # a power on the pull of the next sight: above 1, visitors keep to the beaten track

OUTSKIRTS_SHARE = 0.45  # of parties, who sleep in a town near their destination
OUTSKIRTS_HOURS = 0.15  # each such stretch from the destination divides a town's guests by e
REMOTE_SHARE = 0.065  # of parties, who sleep anywhere in its region
REMOTE_POWER = 0.25  # on a town's population, for its share of those parties: small towns get nearly as many
REGION_HOURS = 2.5  # the reach of that region, so that every transfer fits in a day


@dataclass(frozen=True)
class Lodgings:
    """Where the visitors of each destination sleep."""

    place: Ints  # (places,) ordered by the destination that they serve
    cumulative_chance: Floats  # (places,) each destination's chances add up to 1, so number d's run from d to d + 1

    def choose(self, destination: Ints, rng: np.random.Generator) -> Ints:
        """A place to sleep for each party, from the index of its destination."""
        draw = destination + rng.random(len(destination))
        inner_bounds = self.cumulative_chance[:-1]  # the last may fall short of a whole number by rounding
        return self.place[np.searchsorted(inner_bounds, draw)]


@dataclass(frozen=True)
class Sights:
    """What can be seen from each place. All the arrays are (places, options)."""

    place: Ints
    outing_weight: Floats  # as the day's first sight
    onward_weight: Floats  # as a later one


@dataclass(frozen=True)
class Tastes:
    """Weights, not probabilities. A nationality is an index into `code`, and a destination one into `destination`."""

    code: list[str]
    share: Floats  # (nationalities,) of the parties
    mean_nights: Floats  # (nationalities,)
    move_chance: Floats  # (nationalities,) of changing lodging on a day
    day_trip_share: dict[str, Floats]  # for each kind of day tripper, its (nationalities,) share of the parties
    gateway: Ints  # (gateways,) places
    gateway_weight: Floats  # (nationalities, gateways)
    destination: Ints  # (destinations,) places
    destination_weight: Floats  # (nationalities, destinations)
    lodgings: Lodgings
    sights: Sights
    liking: Floats  # (nationalities, places) a factor on the weights of sights
    appeal: Floats  # (places,)
    is_famous: Bools  # (places,) whether italy.toml gives its appeal
    is_border: Bools  # (places,)
    is_open: Bools  # (weekdays, places)


def build_tastes(country: Country, roads: Roads) -> Tastes:
    rng = np.random.default_rng(TASTE_SEED)
    guide = country.guide
    nationalities = list(guide.nationalities.values())

    destinations: dict[str, float] = {}
    for of_one_kind in guide.destinations.values():
        destinations |= of_one_kind
    famous = destinations | guide.sights
    appeal = TOWN_APPEAL * np.sqrt(country.population / TOWN_POPULATION)
    appeal[country.places(famous)] = list(famous.values())

    gateways = sorted({name for nationality in nationalities for name in nationality.gateways})
    destination_weight = _destination_weights(guide)
    destination_weight *= rng.lognormal(0, DESTINATION_SPREAD, destination_weight.shape)
    every_place = np.arange(len(appeal))
    return Tastes(
        code=list(guide.nationalities),
        share=np.array([nationality.share for nationality in nationalities], float),
        mean_nights=np.array([nationality.nights for nationality in nationalities], float),
        move_chance=np.array([nationality.moves for nationality in nationalities], float),
        day_trip_share=_day_trip_shares(guide),
        gateway=country.places(gateways),
        gateway_weight=_gateway_weights(guide, gateways),
        destination=country.places(destinations),
        destination_weight=destination_weight,
        lodgings=_lodgings(country, roads, country.places(destinations)),
        sights=_sights(country, roads, country.places(famous), appeal),
        liking=rng.lognormal(0, LIKING_SPREAD, (len(nationalities), len(appeal))),
        appeal=appeal,
        is_famous=np.isin(every_place, country.places(famous)),
        is_border=np.isin(every_place, country.places(guide.borders)),
        is_open=_opening_days(country),
    )


def _day_trip_shares(guide: Guide) -> dict[str, Floats]:
    shares = pd.DataFrame([nationality.day_trips for nationality in guide.nationalities.values()])
    return {kind: shares[kind].to_numpy(float) for kind in shares.columns}


def _opening_days(country: Country) -> Bools:
    is_open = np.ones((len(WEEKDAYS), len(country.name)), bool)
    for sight, weekday in country.guide.closing_days.items():
        is_open[WEEKDAYS.index(weekday), country.place_by_name[sight]] = False
    return is_open


def _gateway_weights(guide: Guide, gateways: list[str]) -> Floats:
    """(nationalities, gateways), with 0 for a gateway that a nationality never uses."""
    rows = []
    for nationality in guide.nationalities.values():
        rows.append([nationality.gateways.get(name, 0) for name in gateways])
    return np.array(rows, float)


def _destination_weights(guide: Guide) -> Floats:
    """(nationalities, destinations) a destination's appeal, times the nationality's taste for its kind."""
    rows = []
    for nationality in guide.nationalities.values():
        row: dict[str, float] = {}
        for kind, destinations in guide.destinations.items():
            row |= {name: appeal * nationality.tastes[kind] for name, appeal in destinations.items()}
        rows.append(list(row.values()))
    return np.array(rows, float)


def _lodgings(country: Country, roads: Roads, destination: Ints) -> Lodgings:
    """Each town lodges the visitors of its nearest destination: many if it is large and close, a few in any case."""
    hours_to_each = roads.hours_from_everywhere(destination)
    region = hours_to_each.argmin(axis=1)
    hours = hours_to_each.min(axis=1)

    remote_weight = np.where(hours <= REGION_HOURS, country.population**REMOTE_POWER, 0)
    outskirts_weight = country.population * np.exp(-hours / OUTSKIRTS_HOURS)
    outskirts_weight[destination] = 0

    chance = _share_out(REMOTE_SHARE, remote_weight, region) + _share_out(OUTSKIRTS_SHARE, outskirts_weight, region)
    chance[destination] += 1 - REMOTE_SHARE - OUTSKIRTS_SHARE
    by_region = np.argsort(region, kind="stable")
    return Lodgings(place=by_region, cumulative_chance=chance[by_region].cumsum())


def _share_out(share: float, weight: Floats, region: Ints) -> Floats:
    """Divide `share` among the places of each region, in proportion to their weights."""
    region_weight = np.bincount(region, weight)
    return share * weight / region_weight[region]


def _sights(country: Country, roads: Roads, famous: Ints, appeal: Floats) -> Sights:
    """From each place: the famous sights with most pull, and the nearest ordinary towns."""
    options = np.hstack([_best_famous(roads, famous, appeal), _nearest_ordinary(country, famous)])
    hours = roads.hours_from_everywhere(options)
    option_appeal = _appeal_from_everywhere(appeal, options)

    onward_pull = option_appeal * np.exp(-hours / ONWARD_HOURS)
    for circuit in country.guide.circuits:
        for here, following in pairwise(country.places(circuit)):
            onward_pull[here, options[here] == following] = CIRCUIT_FACTOR * onward_pull[here].max()
    return Sights(
        place=options,
        outing_weight=option_appeal * np.exp(-hours / OUTING_HOURS),
        onward_weight=onward_pull**CONFORMITY,
    )


def _best_famous(roads: Roads, famous: Ints, appeal: Floats) -> Ints:
    """(places, FAMOUS_OPTIONS) the famous sights that pull most from each place."""
    pull = _appeal_from_everywhere(appeal, famous) * np.exp(-roads.hours_from_everywhere(famous) / OUTING_HOURS)
    strongest_first = np.argsort(-pull, axis=1, kind="stable")
    return famous[strongest_first[:, :FAMOUS_OPTIONS]]


def _nearest_ordinary(country: Country, famous: Ints) -> Ints:
    """(places, ORDINARY_OPTIONS) the nearest towns that are not famous."""
    towns = np.flatnonzero(country.population > 0)
    ordinary = np.setdiff1d(towns, famous)
    _, nearest = KDTree(country.point[ordinary]).query(country.point, k=ORDINARY_OPTIONS)
    nearest_towns: Ints = ordinary[nearest]
    return nearest_towns


def _appeal_from_everywhere(appeal: Floats, targets: Ints) -> Floats:
    """(places, targets) the targets' appeal to a visitor at each place. Nobody sets out for where they already are."""
    here = np.arange(len(appeal))[:, None]
    return np.where(targets == here, 0, appeal[targets])

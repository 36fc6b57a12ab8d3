"""What each nationality likes: its gateways, where it sleeps and what it goes to see. The same for every seed."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints
from mobility_core.records.simulator.country import Country
from mobility_core.records.simulator.roads import Roads

CHOICES = 10  # sights that a visitor considers from one place
NEIGHBOURS = 3  # ordinary towns, besides those
OUTING_HOURS = 0.4  # each such stretch of travel divides the pull of a day's first sight by e
ONWARD_HOURS = 0.11  # the same, for the next sight
CIRCUIT_FACTOR = 4  # the pull of the next sight of a well-known circuit, over that of the best other
CONFORMITY = 2.4  # a power on the pull of the next sight: above 1, visitors keep to the beaten track
TOWN_DRAW = 0.3  # of an ordinary town of 10,000, on the scale of italy.toml
OUTSKIRTS_SHARE = 0.45  # of parties, who sleep in a town near their destination
OUTSKIRTS_HOURS = 0.15  # each such stretch from the destination divides a town's guests by e
REMOTE_SHARE = 0.06  # of parties, who sleep anywhere in its region
REGION_HOURS = 2.5  # the reach of that region, so that every transfer fits in a day


@dataclass(frozen=True)
class Tastes:
    """Weights, not probabilities. A nationality is an index into `code`; a destination, into `destination`."""

    code: list[str]
    share: Floats  # (nationalities,)
    nights: Floats  # (nationalities,)
    moves: Floats  # (nationalities,)
    gateway: Ints  # (gateways,) places
    gateway_weight: Floats  # (nationalities, gateways)
    destination: Ints  # (destinations,) places
    destination_weight: Floats  # (nationalities, destinations)
    lodging: Ints  # (places,) ordered by destination
    lodging_bound: Floats  # (places,) rising: destination d's lodgings share the range from d to d + 1
    sight: Ints  # (places, choices): what can be seen from each place
    outing_weight: Floats  # (places, choices)
    onward_weight: Floats  # (places, choices)
    liking: Floats  # (nationalities, places): a factor on both
    draw: Floats  # (places,)


def build_tastes(country: Country, roads: Roads) -> Tastes:
    guide, rng = country.guide, np.random.default_rng(0)
    nations = list(guide["nationalities"].values())
    kinds = {name: kind for kind, names in guide["destinations"].items() for name in names}
    stays = {name: guide["destinations"][kind][name] for name, kind in kinds.items()}
    gateways = sorted({name for nation in nations for name in nation["gateways"]})
    famous = stays | guide["sights"]
    draw = TOWN_DRAW * np.sqrt(country.population / 10_000)
    draw[country.places(famous)] = list(famous.values())
    destination_weight = np.array([[stays[name] * n["tastes"][kinds[name]] for name in stays] for n in nations])
    destination = country.places(stays)
    lodging, lodging_bound = _lodgings(country, roads, destination)
    sight, outing_weight, onward_weight = _sights(country, roads, country.places(famous), draw)
    return Tastes(
        code=list(guide["nationalities"]),
        share=np.array([nation["share"] for nation in nations], float),
        nights=np.array([nation["nights"] for nation in nations], float),
        moves=np.array([nation["moves"] for nation in nations], float),
        gateway=country.places(gateways),
        gateway_weight=np.array([[nation["gateways"].get(name, 0) for name in gateways] for nation in nations], float),
        destination=destination,
        destination_weight=destination_weight * rng.lognormal(0, 0.25, destination_weight.shape),
        lodging=lodging,
        lodging_bound=lodging_bound,
        sight=sight,
        outing_weight=outing_weight,
        onward_weight=onward_weight,
        liking=rng.lognormal(0, 0.5, (len(nations), len(draw))),
        draw=draw,
    )


def _lodgings(country: Country, roads: Roads, destination: Ints) -> tuple[Ints, Floats]:
    """Each town lodges the visitors of its nearest destination: many if it is large and close, a few in any case."""
    hours = roads.hours(np.arange(len(country.point))[:, None], destination)
    region = hours.argmin(axis=1)
    remote = country.population**0.25 * (hours.min(axis=1) <= REGION_HOURS)
    near = country.population * np.exp(-hours.min(axis=1) / OUTSKIRTS_HOURS)
    near[destination] = 0
    chance = REMOTE_SHARE * remote / np.bincount(region, remote)[region]
    chance += OUTSKIRTS_SHARE * near / np.bincount(region, near)[region]
    chance[destination] += 1 - REMOTE_SHARE - OUTSKIRTS_SHARE
    order = np.argsort(region, kind="stable")
    return order, chance[order].cumsum()


def _sights(country: Country, roads: Roads, famous: Ints, draw: Floats) -> tuple[Ints, Floats, Floats]:
    """From each place: the famous sights with most pull and the nearest ordinary towns, with their two weights."""
    here = np.arange(len(draw))[:, None]
    pull = draw[famous] * np.exp(-roads.hours(here, famous) / OUTING_HOURS) * (here != famous)
    ordinary = np.setdiff1d(np.flatnonzero(country.population), famous)
    _, nearby = KDTree(country.point[ordinary]).query(country.point, NEIGHBOURS)
    sight = np.hstack([famous[np.argsort(-pull, axis=1, kind="stable")[:, :CHOICES]], ordinary[nearby]])
    hours, weight = roads.hours(here, sight), draw[sight] * (sight != here)
    onward = weight * np.exp(-hours / ONWARD_HOURS)
    for circuit in country.guide["circuits"]:
        for a, b in pairwise(country.places(circuit)):
            onward[a, sight[a] == b] = CIRCUIT_FACTOR * onward[a].max()
    return sight, weight * np.exp(-hours / OUTING_HOURS), onward**CONFORMITY

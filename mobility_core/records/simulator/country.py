"""The places of the simulated country, and its guide: the routes, sights and nationalities of italy.toml.

towns.csv is an extract of GeoNames (https://www.geonames.org), under CC BY 4.0.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.places.geometry import distance_km, nearest, points

GUIDE_FILE = "italy.toml"
TOWNS_FILE = "towns.csv"
CITY_POPULATION = 100_000  # a town of this size or more has quarters, which towns.csv lists as places of their own
CITY_PEOPLE_PER_KM2 = 10_000  # sets the size of the circle that a city covers


@dataclass(frozen=True)
class Nationality:
    """How the visitors from one country travel."""

    share: float  # a weight among all the parties
    nights: float  # the mean stay of a tourist
    moves: float  # the chance of changing lodging on a day
    day_trips: dict[str, float]  # the share of its parties of each kind that spends no night
    gateways: dict[str, float]  # a weight for each place where they enter and leave
    tastes: dict[str, float]  # a factor on each kind of destination


@dataclass(frozen=True)
class Guide:
    """The tables of italy.toml. Places are given by name, and an appeal says how strongly a place attracts visitors."""

    corridors: list[list[str]]  # main roads and railways, as the towns along them
    circuits: list[list[str]]  # sights that most visitors see in this order
    borders: list[str]  # where the corridors leave the country
    ferry_ports: list[str]  # where those who drive through may sail abroad
    cruises: list[list[str]]  # the ports of each, a day apart
    closing_days: dict[str, str]  # the weekday on which a sight is shut
    landmarks: dict[str, list[float]]  # the latitude and longitude of places that are not towns
    destinations: dict[str, dict[str, float]]  # for each kind of holiday, the appeal of each place to stay
    sights: dict[str, float]  # the appeal of each other place to see
    nationalities: dict[str, Nationality]  # by ISO code


@dataclass(frozen=True)
class Country:
    """Towns, then landmarks. A place is an index into these arrays."""

    name: list[str]  # unique: the second place of one name has "(2)" after it
    lat: Floats
    lon: Floats
    point: Floats  # (places, 3)
    population: Floats  # 0 at a landmark
    guide: Guide
    place_by_name: dict[str, int]

    def places(self, names: Iterable[str]) -> Ints:
        return np.array([self.place_by_name[name] for name in names])

    def town_of_places(self) -> Ints:
        """(places,) the town that each is part of: a quarter's city, a landmark's nearest town, or else itself."""
        town = np.arange(len(self.name))
        cities = np.flatnonzero(self.population >= CITY_POPULATION)
        for city in cities[::-1]:  # the largest comes last, and so takes what several cover
            radius_km = np.sqrt(self.population[city] / CITY_PEOPLE_PER_KM2 / np.pi)
            town[distance_km(self.point, self.point[city]) <= radius_km] = city
        is_landmark = self.population == 0
        town[is_landmark] = town[nearest(self.point[~is_landmark], self.point[is_landmark])]
        return town


def read_country() -> Country:
    guide = _read_guide()
    with (files(__package__) / TOWNS_FILE).open("rb") as file:
        towns = pd.read_csv(file, keep_default_na=False)  # there is a town called None
    landmarks = pd.DataFrame(
        [{"name": name, "lat": lat, "lon": lon, "population": 0} for name, (lat, lon) in guide.landmarks.items()]
    )
    places = pd.concat([towns, landmarks], ignore_index=True)
    lat = places["lat"].to_numpy(float)
    lon = places["lon"].to_numpy(float)
    earlier_namesakes = places.groupby("name").cumcount()  # of the towns with one name, the most populous comes first
    numbered_names = places["name"] + " (" + (earlier_namesakes + 1).astype(str) + ")"
    names = places["name"].where(earlier_namesakes == 0, numbered_names)
    return Country(
        name=names.tolist(),
        lat=lat,
        lon=lon,
        point=points(lat, lon),
        population=places["population"].to_numpy(float),
        guide=guide,
        place_by_name=dict(zip(names, names.index, strict=True)),
    )


def _read_guide() -> Guide:
    tables = tomllib.loads((files(__package__) / GUIDE_FILE).read_text(encoding="utf-8"))
    tables["nationalities"] = {code: Nationality(**table) for code, table in tables["nationalities"].items()}
    return Guide(**tables)

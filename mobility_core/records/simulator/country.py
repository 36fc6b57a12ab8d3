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
from mobility_core.places.geometry import points

GUIDE_FILE = "italy.toml"
TOWNS_FILE = "towns.csv"


@dataclass(frozen=True)
class Nationality:
    """How the visitors from one country travel."""

    share: float  # a weight among all the parties
    nights: float  # the mean stay
    moves: float  # the chance of changing lodging on a day
    gateways: dict[str, float]  # a weight for each place where they enter and leave
    tastes: dict[str, float]  # a factor on each kind of destination


@dataclass(frozen=True)
class Guide:
    """The tables of italy.toml. Places are given by name, and an appeal says how strongly a place attracts visitors."""

    corridors: list[list[str]]  # main roads and railways, as the towns along them
    circuits: list[list[str]]  # sights that most visitors see in this order
    landmarks: dict[str, list[float]]  # the latitude and longitude of places that are not towns
    destinations: dict[str, dict[str, float]]  # for each kind of holiday, the appeal of each place to stay
    sights: dict[str, float]  # the appeal of each other place to see
    nationalities: dict[str, Nationality]  # by ISO code


@dataclass(frozen=True)
class Country:
    """Towns, then landmarks. A place is an index into these arrays."""

    lat: Floats
    lon: Floats
    point: Floats  # (places, 3)
    population: Floats  # 0 at a landmark
    guide: Guide
    place_by_name: dict[str, int]

    def places(self, names: Iterable[str]) -> Ints:
        return np.array([self.place_by_name[name] for name in names])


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
    names = places["name"].drop_duplicates()  # of the towns with one name, the most populous comes first
    return Country(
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

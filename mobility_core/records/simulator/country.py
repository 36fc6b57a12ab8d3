"""The places of the simulated country and the names that its guide gives them.

towns.csv is an extract of GeoNames (https://www.geonames.org), under CC BY 4.0.
"""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.places.geometry import points


@dataclass(frozen=True)
class Country:
    """Towns, then landmarks. A place is an index into these arrays."""

    lat: Floats
    lon: Floats
    point: Floats  # (places, 3)
    population: Floats
    guide: dict[str, Any]  # italy.toml
    place_of: dict[str, int]

    def places(self, names: list[str] | dict[str, Any]) -> Ints:
        return np.array([self.place_of[name] for name in names])


def read_country() -> Country:
    folder = files(__package__)
    guide = tomllib.loads((folder / "italy.toml").read_text(encoding="utf-8"))
    with (folder / "towns.csv").open("rb") as file:
        towns = pd.read_csv(file, keep_default_na=False)  # there is a town called None
    landmarks = pd.DataFrame([(name, *at, 0) for name, at in guide["landmarks"].items()], columns=towns.columns)
    table = pd.concat([towns, landmarks], ignore_index=True)
    lat, lon, population = table[["lat", "lon", "population"]].to_numpy(float).T
    names = table["name"].drop_duplicates()  # the most populous comes first
    return Country(lat, lon, points(lat, lon), population, guide, dict(zip(names, names.index, strict=True)))

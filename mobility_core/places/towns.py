"""The towns of the world, as `benchmarks/world.py` packs them into towns.npz, and the town of a position."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Floats, Ints
from mobility_core.places import geometry

TOWNS_FILE = Path(__file__).with_name("towns.npz")
UNITS_A_DEGREE = 1000  # the file holds whole numbers, which compress well
MAX_TOWN_KM = 100  # a position that is farther from every town has none

# A city reaches farther than its own districts. So of the towns that are nearly the nearest, a position takes the one
# with the least (km + _TOWN_RADIUS_KM) / inhabitants ** _SIZE_EXPONENT.
_NEARLY_NEAREST_KM = 10
_TOWN_RADIUS_KM = 2
_SIZE_EXPONENT = 0.4
_CANDIDATES = 128  # the nearest towns that are compared. A large city lists about so many districts


class NearestTowns(NamedTuple):
    town: Ints  # (positions,) a row of `read_towns`, or NOT_FOUND
    km: Floats  # (positions,) the distance to that town


@cache
def read_towns() -> pd.DataFrame:
    """`name, lat, lon, thousands` of inhabitants, from south to north. The table is shared, so leave it as it is."""
    with np.load(TOWNS_FILE) as towns:
        return pd.DataFrame(
            {
                "name": towns["names"].tobytes().decode().split("\n"),
                "lat": np.cumsum(towns["lat_steps"]) / UNITS_A_DEGREE,
                "lon": towns["lon"] / UNITS_A_DEGREE,
                "thousands": towns["thousands"],
            }
        )


def nearest_towns(lat: Floats, lon: Floats) -> NearestTowns:
    """The town of each of one or more positions."""
    from scipy.spatial import KDTree

    towns = read_towns()
    margin = MAX_TOWN_KM / geometry.KM_PER_DEGREE
    towns = towns[towns["lat"].between(lat.min() - margin, lat.max() + margin)]
    if towns.empty:
        return NearestTowns(town=np.full(len(lat), NOT_FOUND), km=np.full(len(lat), np.inf))

    tree = KDTree(geometry.points(towns["lat"].to_numpy(), towns["lon"].to_numpy()), balanced_tree=False)
    ranks = np.arange(1, min(_CANDIDATES, len(towns)) + 1)
    km, candidates = tree.query(geometry.points(lat, lon), k=ranks)  # both (positions, ranks)
    is_nearly_nearest = km < km.min(axis=1, keepdims=True) + _NEARLY_NEAREST_KM
    weighted_km = (km + _TOWN_RADIUS_KM) / towns["thousands"].to_numpy()[candidates] ** _SIZE_EXPONENT
    chosen = np.where(is_nearly_nearest, weighted_km, np.inf).argmin(axis=1)

    positions = np.arange(len(lat))
    town_km = km[positions, chosen]
    town = towns.index.to_numpy()[candidates[positions, chosen]]
    return NearestTowns(town=np.where(town_km < MAX_TOWN_KM, town, NOT_FOUND), km=town_km)

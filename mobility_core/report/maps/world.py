"""The coasts, borders, lakes and towns of the world, as `benchmarks/report_world.py` packs them into world.npz."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints

WORLD_FILE = Path(__file__).with_name("world.npz")
WORLD_CREDIT = "Natural Earth; GeoNames (CC BY 4.0)"

# The file holds whole numbers, which compress well
OUTLINE_UNIT = 0.003  # degrees
TOWN_UNITS_A_DEGREE = 1000


class Outlines(NamedTuple):
    """Closed rings, laid end to end."""

    lon_lat: Floats  # (points, 2) in degrees. A ring goes on past the 180th meridian, and does not jump there
    lengths: Ints  # (rings,) the points of each


def read_outlines(layer: str) -> Outlines:
    """Of the layer `land`, which has one or more rings for each country, or of `lakes`."""
    with np.load(WORLD_FILE) as world:
        steps = world[layer]  # (2, points) from each point to the next
        return Outlines(lon_lat=np.cumsum(steps, axis=1).T * OUTLINE_UNIT, lengths=world[f"{layer}_lengths"])


def read_towns() -> pd.DataFrame:
    """`name, lat, lon, thousands` of inhabitants, the largest town first."""
    with np.load(WORLD_FILE) as world:
        lon, lat = world["towns"] / TOWN_UNITS_A_DEGREE
        names = world["town_names"].tobytes().decode().split("\n")
        return pd.DataFrame({"name": names, "lat": lat, "lon": lon, "thousands": world["town_thousands"]})

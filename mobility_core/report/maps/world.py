"""The coasts, borders and lakes of the world, as `benchmarks/world.py` packs them into world.npz."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints

WORLD_FILE = Path(__file__).with_name("world.npz")
WORLD_CREDIT = "Natural Earth; GeoNames (CC BY 4.0)"

OUTLINE_UNIT = 0.003  # degrees. The file holds whole numbers, which compress well


class Outlines(NamedTuple):
    """Closed rings, laid end to end."""

    lon_lat: Floats  # (points, 2) in degrees. A ring goes on past the 180th meridian, and does not jump there
    lengths: Ints  # (rings,) the points of each


def read_outlines(layer: str) -> Outlines:
    """Of the layer `land`, which has one or more rings for each country, or of `lakes`."""
    with np.load(WORLD_FILE) as world:
        steps = world[layer]  # (2, points) from each point to the next
        return Outlines(lon_lat=np.cumsum(steps, axis=1).T * OUTLINE_UNIT, lengths=world[f"{layer}_lengths"])

"""The operator's antennas, and which of them serves a phone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.places.geometry import KM_PER_DEGREE, points
from mobility_core.records.simulator.country import Country

SPREAD_KM = 0.3  # the farthest that an antenna stands north or east of its place
HOP_KM = 4
HOP_NEIGHBOURS = 6
HOP_SHARE = 0.06
UNKNOWN_SHARE = 0.003
UNKNOWN_CELLS = 200


@dataclass(frozen=True)
class Network:
    """A cell is an index into `cell_id`. Those beyond the end of `cells` are missing from the operator's table."""

    cells: pd.DataFrame
    cell_id: list[str]
    first: Ints  # (places + 1,) the cells of place p run from first[p] to first[p + 1]
    neighbour: Ints  # (cells, HOP_NEIGHBOURS); the cell itself where it has too few

    def serve(self, place: Ints, moving: Bools, rng: np.random.Generator) -> Ints:
        """The cell that records each event. Only devices that are carried about hop to a neighbour."""
        count = len(place)
        offset = (rng.random(count) ** 2 * np.diff(self.first)[place]).astype(int)  # the first is the busiest
        cell: Ints = self.first[place] + offset * moving
        hops = np.flatnonzero(moving & (rng.random(count) < HOP_SHARE))
        cell[hops] = self.neighbour[cell[hops], rng.integers(HOP_NEIGHBOURS, size=len(hops))]
        unknown = np.flatnonzero(rng.random(count) < UNKNOWN_SHARE)
        cell[unknown] = len(self.cells) + place[unknown] % UNKNOWN_CELLS
        return cell


def build_network(country: Country, draw: Floats) -> Network:
    """One antenna at every place, and more close by where there are many people or visitors."""
    rng = np.random.default_rng(0)
    counts = np.minimum(1 + country.population // 10_000 + np.sqrt(draw), 5).astype(int)
    place, number = expand_ranges(np.zeros_like(counts), counts)
    north, east = rng.uniform(-SPREAD_KM, SPREAD_KM, (2, len(place))) * (number > 0) / KM_PER_DEGREE
    lat = (country.lat[place] + north).round(5)
    lon = (country.lon[place] + east / np.cos(np.radians(lat))).round(5)
    antennas = points(lat, lon)
    km, neighbour = KDTree(antennas).query(antennas, range(2, HOP_NEIGHBOURS + 2))
    cell_id = [f"C{cell:05d}" for cell in range(len(place) + UNKNOWN_CELLS)]
    return Network(
        pd.DataFrame({"cell_id": cell_id[: len(place)], "lat": lat, "lon": lon}),
        cell_id,
        np.append(0, counts.cumsum()),
        np.where(km <= HOP_KM, neighbour, np.arange(len(place))[:, None]),
    )

"""The operator's antennas, and which of them serves a phone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.places.geometry import KM_PER_DEGREE, points
from mobility_core.records.simulator.country import Country

ANTENNA_SEED = 0  # the antennas are the same in every simulation
PEOPLE_PER_ANTENNA = 10_000  # a place gets one more antenna for this many inhabitants
MAX_ANTENNAS = 5  # at one place
SPREAD_KM = 0.3  # the farthest that an antenna stands north, south, east or west of its place
COORDINATE_DECIMALS = 5  # in the cell table, which is about a metre

HOP_SHARE = 0.06  # of the events of a moving device, which a neighbouring antenna serves
HOP_NEIGHBOURS = 6  # the nearest antennas, among which that one is chosen
HOP_KM = 4  # the farthest that a neighbour serves
UNKNOWN_SHARE = 0.003  # of events, whose cell is missing from the cell table
UNKNOWN_CELLS = 200  # how many such cells there are


@dataclass(frozen=True)
class AntennaNetwork:
    """A cell is an index into `cell_id`. Those beyond the end of `cells` are missing from the operator's table."""

    cells: pd.DataFrame  # the operator's table: cell_id, lat, lon
    cell_id: list[str]
    offsets: Ints  # (places + 1,) place p has the cells offsets[p]:offsets[p + 1]
    neighbours: Ints  # (cells, HOP_NEIGHBOURS) filled up with the cell itself where too few are near

    @property
    def place(self) -> Ints:
        """(cells in the operator's table,) the place where each stands."""
        return expand_ranges(self.offsets[:-1], self.offsets[1:]).owner

    def serve(self, place: Ints, is_mobile: Bools, rng: np.random.Generator) -> Ints:
        """The cell that records each event. A device that is never carried about keeps to its place's first cell."""
        count = len(place)
        cells_at_place = np.diff(self.offsets)[place]
        skewed_draw = rng.random(count) ** 2  # so that a place's first cell is its busiest
        number_at_place = (skewed_draw * cells_at_place).astype(int)
        cell: Ints = self.offsets[place] + np.where(is_mobile, number_at_place, 0)

        hopping = np.flatnonzero(is_mobile & (rng.random(count) < HOP_SHARE))
        cell[hopping] = self.neighbours[cell[hopping], rng.integers(HOP_NEIGHBOURS, size=len(hopping))]

        unknown = np.flatnonzero(rng.random(count) < UNKNOWN_SHARE)
        cell[unknown] = len(self.cells) + place[unknown] % UNKNOWN_CELLS
        return cell


def build_antennas(country: Country, appeal: Floats) -> AntennaNetwork:
    """One antenna at every place, and more close by where there are many people or much `appeal` to visitors."""
    rng = np.random.default_rng(ANTENNA_SEED)
    wanted = 1 + country.population // PEOPLE_PER_ANTENNA + np.sqrt(appeal)
    counts = np.minimum(wanted, MAX_ANTENNAS).astype(int)
    place, number_at_place = expand_ranges(np.zeros_like(counts), counts)

    is_first = number_at_place == 0  # and stands exactly at its place
    north_km = np.where(is_first, 0, rng.uniform(-SPREAD_KM, SPREAD_KM, len(place)))
    east_km = np.where(is_first, 0, rng.uniform(-SPREAD_KM, SPREAD_KM, len(place)))
    lat = (country.lat[place] + north_km / KM_PER_DEGREE).round(COORDINATE_DECIMALS)
    lon = (country.lon[place] + east_km / KM_PER_DEGREE / np.cos(np.radians(lat))).round(COORDINATE_DECIMALS)

    cell_id = [f"C{cell:05d}" for cell in range(len(place) + UNKNOWN_CELLS)]
    return AntennaNetwork(
        cells=pd.DataFrame({"cell_id": cell_id[: len(place)], "lat": lat, "lon": lon}),
        cell_id=cell_id,
        offsets=np.append(0, counts.cumsum()),
        neighbours=_neighbours(points(lat, lon)),
    )


def _neighbours(antenna_points: Floats) -> Ints:
    """(antennas, HOP_NEIGHBOURS) the nearest others, with the antenna itself in place of any beyond HOP_KM."""
    ranks = range(2, HOP_NEIGHBOURS + 2)  # counted from 1, and the nearest of all is the antenna itself
    km, nearest_others = KDTree(antenna_points).query(antenna_points, k=ranks)
    itself = np.arange(len(antenna_points))[:, None]
    return np.where(km <= HOP_KM, nearest_others, itself)

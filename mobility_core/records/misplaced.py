"""Positions that are on the globe and yet wrong: swapped coordinates, and placeholders. Only the positions tell."""

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Bools, Floats, Ints
from mobility_core.places.crs import Positions
from mobility_core.places.geometry import distance_km, nearest, points
from mobility_core.places.time_zones import is_on_land, is_on_open_sea
from mobility_core.records.values import is_position

NEAR_KM = 1500
FAR_KM = 2500
"""A row looks swapped if it is FAR_KM from the middle of its table as written, and within NEAR_KM once swapped."""
POLAR_LATITUDE = 79
"""No town lies nearer to a pole."""
FEWEST_TOWN_POSITIONS = 3
"""It takes this many positions, all on land, to show a far town whose swapped form would lie at sea."""
ISOLATED_KM = 500
"""A position can be a placeholder only if no credible one lies within this distance."""
FEWEST_PRECISE_POSITIONS = 10
"""It takes this many positions with decimals to make one in whole degrees suspect."""
FEWEST_OVERFULL_ROWS = 100
OVERFULL_RATIO = 20
"""A position is suspect if it has that many rows, and this many times the median number."""
_NEGLIGIBLE_DEGREES = 1e-6


def find_swapped(written: Positions) -> Bools:
    """The rows whose latitude and longitude have changed places, as their range or the other rows show."""
    fits_swapped = is_position(written.lon, written.lat)
    is_evidence = (is_position(written.lat, written.lon) | fits_swapped) & ~_is_made_up(written)
    if not is_evidence.any():
        return np.zeros(len(is_evidence), bool)
    middle = _middle(written.take(is_evidence))
    is_whole_table_swapped = abs(middle.lat) > POLAR_LATITUDE >= abs(middle.lon)
    if is_whole_table_swapped:
        written = written.swapped()
        middle = middle.swapped()

    differs_from_table = np.zeros(len(is_evidence), bool)
    differs_from_table[is_evidence] = _belongs_swapped(written.take(is_evidence), middle)
    is_swapped = ~differs_from_table if is_whole_table_swapped else differs_from_table
    return is_swapped & fits_swapped


def _distinct(positions: Positions) -> tuple[Ints, Positions]:
    """A code for each row, and the position of each code."""
    codes, pairs = pd.factorize(positions.lon + 1j * positions.lat)
    return codes, Positions(lat=pairs.imag, lon=pairs.real)


def _middle(positions: Positions) -> Positions:
    """The distinct position of median latitude."""
    _, distinct = _distinct(positions)
    order = np.lexsort((distinct.lon, distinct.lat))
    return distinct.take(order[len(order) // 2])


def _belongs_swapped(written: Positions, middle: Positions) -> Bools:
    """The rows that are near the middle only once swapped, unless they may well be true places far away."""
    is_far = _km_from(middle, written) > FAR_KM
    if not is_far.any():
        return is_far
    suspects = is_far & is_position(written.lon, written.lat) & (_km_from(middle, written.swapped()) < NEAR_KM)
    on_land = suspects.copy()
    on_land[suspects] = is_on_land(written.take(suspects))
    covers_other_far_places = (is_far & ~suspects).sum() > suspects.sum()
    if covers_other_far_places or _is_a_town(written.take(on_land)):
        return suspects & ~on_land
    return suspects


def _km_from(middle: Positions, positions: Positions) -> Floats:
    return distance_km(points(positions.lat, positions.lon), points(middle.lat, middle.lon))


def _is_a_town(on_land: Positions) -> bool:
    """As Nairobi is in a table of Spanish antennas: swapped, it would lie in the sea off Spain."""
    _, distinct = _distinct(on_land)
    return len(distinct.lat) >= FEWEST_TOWN_POSITIONS and not is_on_land(distinct.swapped()).any()


def find_placeholders(positions: Positions) -> Bools:
    """The rows whose position stands for "unknown": it is not credible, and far from every one that is.

    Being far is not enough, so islands, overseas territories and the rows of a world table all stay.
    """
    codes, distinct = _distinct(positions)
    is_doubtful = _is_made_up(distinct) | _is_oddly_round(distinct) | _is_overfull(np.bincount(codes))
    is_doubtful |= _if_few(is_on_open_sea(distinct))
    is_placeholder = np.zeros(len(is_doubtful), bool)
    if is_doubtful.any() and not is_doubtful.all():
        everywhere = points(distinct.lat, distinct.lon)
        neighbour = nearest(everywhere[~is_doubtful], everywhere[is_doubtful], ISOLATED_KM)
        is_placeholder[is_doubtful] = neighbour == NOT_FOUND
    return is_placeholder[codes]


def _is_made_up(positions: Positions) -> Bools:
    """A zero for one coordinate, one number for both as in 1,1, or the edge of the map."""
    lat = np.abs(positions.lat)
    lon = np.abs(positions.lon)
    has_zero = np.minimum(lat, lon) < _NEGLIGIBLE_DEGREES
    return np.asarray(has_zero | (lat == lon) | ((lat == 90) & (lon == 180)))


def _is_oddly_round(positions: Positions) -> Bools:
    """Whole degrees, among positions that mostly have two decimals or more."""
    is_coarse = _is_rounded(positions, decimals=1)
    if (~is_coarse).sum() < FEWEST_PRECISE_POSITIONS:
        return np.zeros(len(is_coarse), bool)
    return _if_few(is_coarse) & _is_rounded(positions, decimals=0)


def _is_overfull(rows: Ints) -> Bools:
    """From the number of rows at each position: those with more than any site has cells."""
    is_overfull = rows >= FEWEST_OVERFULL_ROWS
    if is_overfull.any():
        is_overfull &= rows >= OVERFULL_RATIO * np.median(rows)
    return is_overfull


def _is_rounded(positions: Positions, decimals: int) -> Bools:
    lat, lon = positions
    return np.asarray((lat == lat.round(decimals)) & (lon == lon.round(decimals)))


def _if_few(is_odd: Bools) -> Bools:
    """What holds for half of the positions is not odd."""
    return is_odd if is_odd.sum() < len(is_odd) / 2 else np.zeros(len(is_odd), bool)

"""Distances between locations, and the gravity model that gives a probability to those that are not candidates."""

import numpy as np
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints
from mobility_core.traces.domain import Domain

_MIN_SPACING_KM = 1e-3  # for locations that coincide
_MAX_SPACING_KM = 1e3  # for a location that has no neighbour
_ROUNDING_MARGIN = 1e-5  # of the largest squared coordinate. It is well over the error of a float32 product
_MIN_TOTAL_PULL = 1e-20  # in place of zero, where every location is a candidate


class Geography:
    """Where the locations lie. The unit of length is their *spacing*, so that a city and a country look alike."""

    def __init__(self, domain: Domain) -> None:
        self.points_km = domain.points
        second_nearest_km, _ = KDTree(domain.points).query(domain.points, [2])  # the nearest is the location itself
        self.spacing_km = float(np.clip(np.median(second_nearest_km), _MIN_SPACING_KM, _MAX_SPACING_KM))
        centred_km = domain.points - domain.points.mean(axis=0)
        self.axes = np.ascontiguousarray(centred_km.T / self.spacing_km, np.float32)  # (3, locations)

    def coordinates(self, locations: Ints) -> Floats:
        """(3, ...) the position of each location."""
        return np.take(self.axes, locations, axis=1)


def squared_distance(one: Floats, other: Floats) -> Floats:
    """The squared straight line between two sets of `Geography.coordinates`, which are broadcast together."""
    gap = one - other
    gap *= gap
    squared: Floats = gap.sum(axis=0)
    return squared


class Gravity:
    """The pull of a location is its popularity, over its squared distance from the origin plus a softening term.

    The softening grows with the steps ahead, so that distance matters less the more time there is to travel.
    """

    def __init__(self, geography: Geography, log_popularity: Floats) -> None:
        self._spacing_km = geography.spacing_km
        self._position_km = geography.axes.T.astype(np.float64) * geography.spacing_km  # (locations, 3)
        self._squared_norm = (self._position_km**2).sum(axis=1)
        popularity = np.exp(log_popularity.astype(np.float64))
        terms = np.vstack([self._position_km.T, self._squared_norm, np.ones(len(popularity))])
        self._destination_terms = np.ascontiguousarray(terms / popularity, np.float32)  # (5, locations)

    def spread(self, probability: Floats, origin: Ints, ahead: Ints, excluded: Ints) -> Floats:
        """(n, locations) each of n probabilities, shared by their pull among the locations not in (n, k) `excluded`."""
        pull = self._pull(origin, ahead)
        np.put_along_axis(pull, excluded, 0, axis=1)
        total_pull = np.maximum(pull.sum(axis=1), _MIN_TOTAL_PULL)
        pull *= (probability / total_pull)[:, None]
        return pull

    def _pull(self, origin: Ints, ahead: Ints) -> Floats:
        """(n, locations). Since |a - b|² = -2 a·b + |b|² + |a|², one matrix product gives all the reciprocals."""
        softening = self._spacing_km**2 * ahead + _ROUNDING_MARGIN * self._squared_norm.max()
        origin_terms = np.column_stack(
            [-2 * self._position_km[origin], np.ones(len(origin)), self._squared_norm[origin] + softening]
        )
        reciprocal_pull = origin_terms.astype(np.float32) @ self._destination_terms
        pull: Floats = np.reciprocal(reciprocal_pull, out=reciprocal_pull)
        return pull

"""Which of the features that share a name lie close enough together to be parts of one zone."""

import numpy as np

from mobility_core.arrays import Array, Ints
from mobility_core.places.crs import Positions, to_wgs84
from mobility_core.places.geometry import points

NEAR_KM = 10
"""A town's islands and exclaves nearly always lie within this distance of another of its parts."""


def clusters(shapes: Array, crs: str | None) -> Ints:
    """A number for each shape, which it shares with those that a chain of near shapes leads to.

    Each shape counts as the circle around it. Two are near if the gap between them is within `NEAR_KM`, or within the
    larger one's radius, because a province's islands lie farther out than a town's.
    """
    import shapely
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    centres = np.empty((len(shapes), 3))
    radius_km = np.empty(len(shapes))
    for index, shape in enumerate(shapes):
        x, y = shapely.get_coordinates(shape).T
        written = Positions(lat=y, lon=x)
        corners = points(*(to_wgs84(written, crs) if crs else written))
        centres[index] = (corners.min(axis=0) + corners.max(axis=0)) / 2
        radius_km[index] = np.linalg.norm(corners - centres[index], axis=1).max()
    gap_km = cdist(centres, centres) - np.add.outer(radius_km, radius_km)
    reach_km = np.maximum(np.maximum.outer(radius_km, radius_km), NEAR_KM)
    _, cluster = connected_components(gap_km <= reach_km, directed=False)
    return np.asarray(cluster)

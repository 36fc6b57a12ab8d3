"""Distances on the sphere. Angles are in degrees, and lengths in kilometres.

A point is a position as a vector (x, y, z) from the Earth's centre. The straight line between two points, the chord,
grows with the distance over the surface, the arc. So the nearest point is also the nearest position.
"""

import numpy as np

from mobility_core.arrays import NOT_FOUND, Floats, Ints, batches

EARTH_RADIUS_KM = 6371.0088  # the mean radius
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180  # of latitude
_EARTH_DIAMETER_KM = 2 * EARTH_RADIUS_KM
_NUMBERS_PER_BATCH = 2**15  # few enough to stay in the processor's cache


def points(lat: Floats, lon: Floats) -> Floats:
    """Positions as (..., 3) points."""
    lat_radians = np.radians(lat)
    lon_radians = np.radians(lon)
    x = np.cos(lat_radians) * np.cos(lon_radians)
    y = np.cos(lat_radians) * np.sin(lon_radians)
    z = np.sin(lat_radians)
    unit_vectors: Floats = np.stack([x, y, z], axis=-1)
    return EARTH_RADIUS_KM * unit_vectors


def chord_km(arc_km: float) -> float:
    """The straight line under an arc. No chord is longer than the Earth's diameter."""
    half_angle = min(arc_km / _EARTH_DIAMETER_KM, np.pi / 2)
    return float(_EARTH_DIAMETER_KM * np.sin(half_angle))


def distance_km(a: Floats, b: Floats) -> Floats:
    """The great-circle distance between (..., 3) points."""
    difference = a - b
    chord = np.sqrt(np.einsum("...i,...i->...", difference, difference))
    half_angle = np.arcsin(np.minimum(chord / _EARTH_DIAMETER_KM, 1))
    arc: Floats = _EARTH_DIAMETER_KM * half_angle
    return arc


def travelled_km(paths: Floats) -> Floats:
    """The length of each of (n, steps, 3) paths."""
    legs = distance_km(paths[:, 1:], paths[:, :-1])
    length: Floats = legs.sum(axis=1)
    return length


def radius_of_gyration_km(places: Floats, paths: Ints) -> Floats:
    """The root mean square distance of each path from its own centre.

    `places` is (locations, 3) points, and `paths` is (n, steps) indices into them.
    """
    path_count, step_count = paths.shape
    axes = np.ascontiguousarray(places.T)  # (3, locations)
    squared_deviations = np.zeros(path_count)
    for batch in batches(path_count, 1 + _NUMBERS_PER_BATCH // step_count):
        starts = paths[batch, 0].astype(np.intp)
        later_steps = paths[batch, 1:].T.astype(np.intp, order="C")  # (steps - 1, paths)
        for coordinate in axes:
            from_start = coordinate.take(later_steps)
            from_start -= coordinate.take(starts)  # so that a path that never moves gives exactly zero
            sum_of_squares = np.einsum("sn,sn->n", from_start, from_start)
            squared_deviations[batch] += sum_of_squares - from_start.sum(axis=0) ** 2 / step_count
    radius: Floats = np.sqrt(squared_deviations / step_count)
    return radius


def nearest(targets: Floats, queries: Floats, within_km: float | None = None) -> Ints:
    """For each of (n, 3) query points, the index of the nearest target, or NOT_FOUND if that is beyond `within_km`."""
    from scipy.spatial import KDTree

    chord, index = KDTree(targets).query(queries, workers=-1)
    longest_chord = np.inf if within_km is None else chord_km(within_km)
    return np.where(chord <= longest_chord, index, NOT_FOUND)

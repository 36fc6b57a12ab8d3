"""Distances on the sphere. Angles are in degrees, lengths in kilometres."""

import numpy as np

from mobility_core.arrays import Floats, Ints, batches

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
_CACHED = 2**15  # numbers that stay in the processor's cache


def points(lat: Floats, lon: Floats) -> Floats:
    """Positions as (..., 3) vectors from the Earth's centre. The nearest vector is the nearest position."""
    phi, lam = np.radians(lat), np.radians(lon)
    unit: Floats = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)
    return EARTH_RADIUS_KM * unit


def chord_km(arc_km: float) -> float:
    """The straight line under an arc."""
    return float(2 * EARTH_RADIUS_KM * np.sin(min(arc_km / (2 * EARTH_RADIUS_KM), np.pi / 2)))


def distance_km(a: Floats, b: Floats) -> Floats:
    """The great-circle distance between (..., 3) points."""
    gap = a - b
    chord = np.sqrt(np.einsum("...i,...i->...", gap, gap))
    arc: Floats = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_KM), 1))
    return arc


def travelled_km(paths: Floats) -> Floats:
    """The length of each of (n, steps, 3) paths."""
    length: Floats = distance_km(paths[:, 1:], paths[:, :-1]).sum(axis=1)
    return length


def radius_of_gyration_km(places: Floats, paths: Ints) -> Floats:
    """The root mean square distance from their centre of (n, steps) paths among (locations, 3) points."""
    variance, axes = np.zeros(len(paths)), np.ascontiguousarray(places.T)
    for some in batches(len(paths), 1 + _CACHED // paths.shape[1]):
        steps = paths[some].T.astype(np.intp, order="C")
        for axis in axes:
            offsets = axis.take(steps[1:])
            offsets -= axis.take(steps[0])  # so that a path that never moves gives exactly zero
            variance[some] += np.einsum("sn,sn->n", offsets, offsets) - offsets.sum(axis=0) ** 2 / len(steps)
    radius: Floats = np.sqrt(variance / paths.shape[1])
    return radius


def nearest(targets: Floats, queries: Floats, within_km: float | None = None) -> Ints:
    """For each of (n, 3) query points, the index of the nearest target, or -1 if it is beyond `within_km`."""
    from scipy.spatial import KDTree

    chord, index = KDTree(targets).query(queries, workers=-1)
    return np.where(chord <= (np.inf if within_km is None else chord_km(within_km)), index, -1)

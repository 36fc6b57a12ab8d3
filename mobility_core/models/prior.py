"""What a model falls back on where it has learned nothing."""

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Traces


def visit_shares(visited: Ints, locations: int) -> Floats:
    """(locations,) each location's share of the visits. Each counts one more visit, so that no share is zero."""
    visits = np.bincount(visited, minlength=locations) + 1
    shares: Floats = visits / visits.sum()
    return shares


def popularity(traces: Traces, locations: int) -> Floats:
    """(locations,) each location's share of the training steps, in float32 and never zero."""
    visited = traces.location[traces.split == TRAIN]
    return visit_shares(visited, locations).astype(np.float32)


def stay_or_popular(current: Ints, shares: Floats, weight: Floats) -> Floats:
    """(n, locations) each (n,) weight spread out: half on the current location, and half by the popularity `shares`."""
    half = (weight / 2).astype(np.float32)
    probabilities: Floats = half[:, None] * shares
    probabilities[np.arange(len(current)), current] += half
    return probabilities

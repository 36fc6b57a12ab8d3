"""What a model falls back on where it has learned nothing."""

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Traces


def popularity(traces: Traces, locations: int) -> Floats:
    """(locations,) each one's share of the training steps, never zero."""
    visits = np.bincount(traces.location[traces.split == TRAIN], minlength=locations) + 1
    shares: Floats = (visits / visits.sum()).astype(np.float32)
    return shares


def stay_or_popular(current: Ints, shares: Floats, weight: Floats) -> Floats:
    """(n, locations) what the counting models fall back on: half of `weight` for staying, half by popularity."""
    half = (weight / 2).astype(np.float32)
    probabilities: Floats = half[:, None] * shares
    probabilities[np.arange(len(current)), current] += half
    return probabilities

"""Tables of how models go wrong. Each is a table of sums, so those of the shards add up."""

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Floats
from mobility_core.evaluation.strata import binned

CONFIDENCE_BINS = 10
_MULTIPLES = (1, 2.5, 5, 10, 25, 50)  # of the resolution: 2 to 100 km in the paper's setting


def calibration(model: str, confidence: Floats, hit: Bools) -> pd.DataFrame:
    """By the probability of the first answer: the examples, their total probability, and the hits."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    sums = {"examples": None, "confidence": confidence, "hits": hit}
    table = pd.DataFrame({name: np.bincount(bins, weights, CONFIDENCE_BINS) for name, weights in sums.items()})
    return table.assign(model=model, bin=range(CONFIDENCE_BINS)).set_index(["model", "bin"])


def calibration_error(bins: pd.DataFrame) -> float:
    """The expected gap between the first answer's probability and how often it is right."""
    return round(float((bins["confidence"] - bins["hits"]).abs().sum() / bins["examples"].sum()), 6)


def shared_misses(model: str, rival: str, top: int, km: Floats, rival_km: Floats, resolution_km: float) -> pd.DataFrame:
    """Of the examples that both miss: how far off each one is, and by how much the rival is farther off."""
    both = (km > 0) & (rival_km > 0)
    edges = [resolution_km * multiple for multiple in _MULTIPLES]
    series = {
        "model": binned(km[both], edges[1:], " km"),
        "rival": binned(rival_km[both], edges[1:], " km"),
        "difference": binned((rival_km - km)[both], [*(-edge for edge in edges[::-2]), *edges[1::2]], " km"),
    }
    counts = [(name, *row) for name, labels in series.items() for row in labels.value_counts().items()]
    table = pd.DataFrame(counts, columns=["series", "bin", "examples"]).assign(model=model, rival=rival, top=top)
    return table.set_index(["model", "rival", "top", "series", "bin"])

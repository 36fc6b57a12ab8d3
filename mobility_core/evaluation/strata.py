"""The papers' bins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Floats, Ints

Strata: TypeAlias = "pd.Categorical[str]"  # the stratum of each example


def binned(values: Floats, edges: Sequence[float], unit: str) -> Strata:
    """Each bin holds its upper edge."""
    labels = [
        f"≤{edges[0]:g}",
        *(f"{low:g}{' to ' if low < 0 else '–'}{high:g}" for low, high in pairwise(edges)),
        f">{edges[-1]:g}",
    ]
    return pd.Categorical.from_codes(np.searchsorted(edges, values), pd.Index([label + unit for label in labels]))


def counted(values: Ints, count: int) -> Strata:
    """A stratum for each of the whole numbers below `count`."""
    return pd.Categorical.from_codes(values, pd.Index([str(number) for number in range(count)]))


def flagged(flags: Bools, no: str, yes: str) -> Strata:
    return pd.Categorical.from_codes(flags.astype(int), pd.Index([no, yes]))


def travelled_distance(km: Floats) -> Strata:
    return binned(km, (10, 25, 50, 100), " km")


def radius_of_gyration(km: Floats) -> Strata:
    return binned(km, (3, 10, 32), " km")


def location_frequency(share: Floats) -> Strata:
    """By a location's share of all events."""
    return binned(100 * share, (0.05, 0.1, 0.5), "%")

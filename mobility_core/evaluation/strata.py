"""Ways to divide the examples into strata, among them the papers' bins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.units import HOURS_PER_DAY

Strata: TypeAlias = "pd.Categorical[str]"  # the stratum of each example

# The edges of the bins in the papers' tables
_TRAVELLED_KM = (10, 25, 50, 100)
_RADIUS_OF_GYRATION_KM = (3, 10, 32)
_PERCENT_OF_EVENTS = (0.05, 0.1, 0.5)


class Stratum(NamedTuple):
    """A part of the examples, such as the label `9` of the dimension `hour`."""

    dimension: str
    label: str


OVERALL = Stratum(dimension="all", label="all")
MOVES = Stratum(dimension="movement", label="moves")  # the answer is not the present location


def from_codes(codes: Ints, labels: Sequence[str]) -> Strata:
    """From each example's index into the labels. A label stays a stratum even if no example has it."""
    return pd.Categorical.from_codes(codes, pd.Index(labels))


def binned(values: Floats, edges: Sequence[float], unit: str) -> Strata:
    """A stratum below the edges, one between each two, and one above. Each holds its upper edge."""
    between = [_range_label(low, high) for low, high in pairwise(edges)]
    labels = [f"≤{min(edges):g}", *between, f">{max(edges):g}"]
    return from_codes(np.searchsorted(edges, values), [label + unit for label in labels])


def counted(values: Ints, count: int) -> Strata:
    """A stratum for each of the whole numbers below `count`."""
    return from_codes(values, [str(number) for number in range(count)])


def flagged(flags: Bools, *, no: str, yes: str) -> Strata:
    return from_codes(flags.astype(int), [no, yes])


def hour_of_day(hours: Ints) -> Strata:
    return counted(hours, HOURS_PER_DAY)


def travelled_distance(km: Floats) -> Strata:
    return binned(km, _TRAVELLED_KM, " km")


def radius_of_gyration(km: Floats) -> Strata:
    return binned(km, _RADIUS_OF_GYRATION_KM, " km")


def location_frequency(share: Floats) -> Strata:
    """By a location's share of all events."""
    return binned(100 * share, _PERCENT_OF_EVENTS, "%")


def _range_label(low: float, high: float) -> str:
    """A dash beside a minus sign is hard to read, so a range that starts below zero has a word."""
    separator = " to " if low < 0 else "–"
    return f"{low:g}{separator}{high:g}"

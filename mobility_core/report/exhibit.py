"""The parts of the page, and how numbers are written on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

EMPTY = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # smaller, below
    best: bool = False
    model: str = ""  # shows this model's colour
    share: float | None = None  # shows a bar of this length, from 0 to 1


@dataclass(frozen=True)
class Grid:
    """A table as it is shown. The first cell of a row is its heading."""

    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    foot: Sequence[Sequence[Cell]] = ()


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure. With neither, it shows as empty."""

    name: str  # of its files
    title: str
    note: str
    sample: str
    data: pd.DataFrame  # its CSV
    grid: Grid | None = None
    figure: Figure | None = None
    live: Mapping[str, Any] | None = None  # what the script needs to put an interactive map in the figure's place
    wide: bool = False


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    lead: str  # a line for each paragraph
    exhibits: Sequence[Exhibit]


def percent(share: Any) -> str:
    return EMPTY if pd.isna(share) else f"{share:.1%}"


def points(gain: Any) -> str:
    """A difference of two shares, in percentage points."""
    return EMPTY if pd.isna(gain) else f"{100 * gain:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def count(number: Any) -> str:
    return EMPTY if pd.isna(number) else f"{number:,.0f}"


def decimal(number: Any) -> str:
    return EMPTY if pd.isna(number) else f"{number:,.{2 if abs(number) < 10 else 1}f}"


def duration(minutes: int) -> str:
    """Such as `hour`, `6 hours` or `90 minutes`, to follow "the next"."""
    number, unit = (minutes, "minute") if minutes % 60 else (minutes // 60, "hour")
    return unit if number == 1 else f"{number} {unit}s"

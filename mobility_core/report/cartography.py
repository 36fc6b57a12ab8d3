"""Maps as figures: circles on a basemap, with towns, a graticule and a scale bar."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import MaxNLocator

from mobility_core.arrays import Array, Floats
from mobility_core.report import charts
from mobility_core.report.basemap import Basemap, cut, degrees
from mobility_core.report.exhibit import count
from mobility_core.report.looks import DATA, GROUPS

PAINT = {"water": "#dfeaf1", "land": "#fbfaf6", "border": "#a9b1b7", "grid": "#ccd5db", "dot": DATA, "groups": GROUPS}

_AREA = 420  # of the largest circle, in square points
_INK = 14_000  # of all the circles together
_MAX_VECTOR_MARKS = 1500
_TOWNS = 12


def circles(basemap: Basemap, xy: Floats, people: Array) -> Figure:
    """A circle at each of (n, 2) places, of an area in proportion to its people."""
    figure, axes = _ground(basemap, xy)
    scale, order = min(_AREA / people.max(), _INK / people.sum()), np.argsort(-people)
    x, y, dense = xy[order, 0], xy[order, 1], len(xy) > _MAX_VECTOR_MARKS
    areas = np.maximum(scale * people[order], 1)
    axes.scatter(x, y, areas, color=DATA, alpha=0.55, ec="white", lw=0 if dense else 0.3, rasterized=dense, zorder=3)
    keys = [key for key in _round(people.max()) / np.array([100, 10, 1]) if key >= 1]
    dots = [Line2D([], [], ls="", marker="o", ms=(scale * key) ** 0.5, color=DATA, alpha=0.55, mew=0) for key in keys]
    charts.legend(figure, dots, [*map(count, keys[:-1]), f"{count(keys[-1])} visitors"])
    return figure


def halves(basemap: Basemap, start: Floats, xy: Floats, shares: Floats, groups: Sequence[str]) -> Figure:
    """Lines from the start to (n, 2) places, and at each a half circle for each of its (n, 2) shares."""
    figure, axes = _ground(basemap, np.vstack([start, xy]))
    axes.add_collection(LineCollection([(start, end) for end in xy], color=charts.MUTED, linewidth=0.3, alpha=0.4))
    for share, colour, side in zip(shares.T, GROUPS, ("left", "right"), strict=True):
        half = MarkerStyle("o", side)  # type: ignore[arg-type]
        axes.scatter(xy[:, 0], xy[:, 1], _AREA * share / shares.max(), colour, marker=half, alpha=0.8, lw=0, zorder=3)
    (star,) = axes.plot(*start, "*", color=charts.INK, markersize=11, markeredgecolor="white", zorder=7)
    dots = [Line2D([], [], linestyle="", marker="o", color=colour) for colour in GROUPS]
    largest = Line2D([], [], linestyle="", marker="o", markersize=_AREA**0.5, color=charts.MUTED, fillstyle="none")
    labels = ["start", *(charts.plain(group, 16) for group in groups), f" {shares.max():.0%}"]
    charts.legend(figure, [star, *dots, largest], labels)
    return figure


def _ground(basemap: Basemap, xy: Floats) -> tuple[Figure, Axes]:
    """An empty map that frames the places."""
    middle, half = (xy.max(axis=0) + xy.min(axis=0)) / 2, np.maximum(0.58 * np.ptp(xy, axis=0), 0.3)
    shape = float(np.clip(half[1] / half[0], 0.65, 1.05))
    half = max(half[0], half[1] / shape) * np.array([1, shape])
    low, high = middle - half, middle + half
    figure, (axes,) = charts.panels(0.95 + 4.3 * shape)
    for rings, paint in ((basemap.land, "land"), (basemap.lakes, "water")):
        near = cut(rings, 1.02 * half.max(), 600, middle)
        axes.add_collection(PolyCollection(near, fc=PAINT[paint], ec=PAINT["border"], linewidth=0.5, zorder=0))
    axes.set_facecolor(str(PAINT["water"]))
    axes.spines[:].set_visible(True)

    origin, scale = (basemap.plane.lon, basemap.plane.lat), basemap.plane.km_per_degree
    for axis, sides, zero, km, *ends in zip(
        (axes.xaxis, axes.yaxis), ("EW", "NS"), origin, scale, low, high, strict=True
    ):
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*(zero + end / km for end in ends)))
        ticks = ticks[abs(ticks) <= (90 if sides == "NS" else 720)]
        axis.set_ticks((ticks - zero) * km, [degrees(tick, sides) for tick in ticks], fontsize=7.5)
    axes.grid(color=PAINT["grid"], linewidth=0.4)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")

    bar, corner = _round(half[0] / 2), low + 0.08 * half
    axes.plot([corner[0], corner[0] + bar], [corner[1]] * 2, color=charts.INK, linewidth=1.5, zorder=5)
    axes.annotate(f"{bar:,g} km", tuple(corner), (0, 4), textcoords="offset points", fontsize=8, zorder=5)

    spots, named = (basemap.towns[["x", "y"]].to_numpy() - low) / (2 * half), 0
    ends = spots[:, 0] + 0.016 * basemap.towns["name"].str.len().to_numpy()
    free = (spots > 0.03).all(axis=1) & (spots > (0.3, 0.1)).any(axis=1) & (spots[:, 1] < 0.95) & (ends < 0.98)
    while free.any() and named < _TOWNS:
        name, x, y = basemap.towns[["name", "x", "y"]].iloc[town := int(free.argmax())]
        axes.plot(x, y, ".", color=charts.INK, markersize=2, zorder=6)
        box = {"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.6}
        axes.annotate(
            name, (x, y), (5, 4), textcoords="offset points", fontsize=7.5, bbox=box, in_layout=False, zorder=6
        )
        free, named = free & (abs(spots - spots[town]) > (0.2, 0.07)).any(axis=1), named + 1
    return figure, axes


def _round(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than the value."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(max(step for step in (1, 2, 5) if step * power <= value * (1 + 1e-9)) * power)

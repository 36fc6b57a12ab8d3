"""Visitors drawn on a map, as circles whose areas are in proportion to their numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from mobility_core.arrays import Floats, Ints
from mobility_core.report.figures import add_legend
from mobility_core.report.formats import count, one_line
from mobility_core.report.maps.background import CIRCLE_ZORDER, START_ZORDER, empty_map, round_down
from mobility_core.report.maps.basemap import Basemap
from mobility_core.report.palette import DATA_COLOUR, GROUP_COLOURS, INK, MUTED

# In square points, as Matplotlib measures markers
_MIN_AREA = 1
_MAX_AREA = 420
_MAX_TOTAL_AREA = 14_000  # of all the circles together

_CIRCLE_ALPHA = 0.55
_MAX_CIRCLES_AS_VECTORS = 1500  # more are drawn in pixels, to keep the file small
_GROUP_LABEL_LENGTH = 16  # characters


def circle_map(basemap: Basemap, xy: Floats, visitors: Ints) -> Figure:
    """A circle at each of (n, 2) places."""
    figure, axes = empty_map(basemap, xy)
    area_a_visitor = min(_MAX_AREA / visitors.max(), _MAX_TOTAL_AREA / visitors.sum())
    largest_first = np.argsort(-visitors)  # so that small circles lie on top
    x, y = xy[largest_first].T
    is_dense = len(xy) > _MAX_CIRCLES_AS_VECTORS
    axes.scatter(
        x,
        y,
        s=np.maximum(area_a_visitor * visitors[largest_first], _MIN_AREA),
        color=DATA_COLOUR,
        alpha=_CIRCLE_ALPHA,
        edgecolor="white",
        linewidth=0 if is_dense else 0.3,
        rasterized=is_dense,
        zorder=CIRCLE_ZORDER,
    )
    _add_size_legend(figure, int(visitors.max()), area_a_visitor)
    return figure


def onward_map(basemap: Basemap, start_xy: Floats, xy: Floats, shares: Floats, groups: Sequence[str]) -> Figure:
    """Lines from the start to (n, 2) places, and at each place a half circle for each of two groups' (2, n) shares."""
    figure, axes = empty_map(basemap, np.vstack([start_xy, xy]))
    axes.add_collection(LineCollection([(start_xy, end) for end in xy], color=MUTED, linewidth=0.3, alpha=0.4))
    x, y = xy.T
    for group_shares, colour, side in zip(shares, GROUP_COLOURS, ("left", "right"), strict=True):
        half_circle = MarkerStyle("o", fillstyle=side)  # type: ignore[arg-type]
        areas = _MAX_AREA * group_shares / shares.max()
        axes.scatter(x, y, s=areas, c=colour, marker=half_circle, alpha=0.8, linewidth=0, zorder=CIRCLE_ZORDER)
    start_x, start_y = start_xy
    (star,) = axes.plot(start_x, start_y, "*", color=INK, markersize=11, markeredgecolor="white", zorder=START_ZORDER)

    group_keys = [_legend_circle(color=colour) for colour in GROUP_COLOURS]
    group_labels = [one_line(group, _GROUP_LABEL_LENGTH) for group in groups]
    size_key = _legend_circle(markersize=_MAX_AREA**0.5, color=MUTED, fillstyle="none")
    add_legend(figure, [star, *group_keys, size_key], ["start", *group_labels, f" {shares.max():.0%}"])
    return figure


def _add_size_legend(figure: Figure, most_visitors: int, area_a_visitor: float) -> None:
    """Up to three circles, each for ten times the visitors of the one before."""
    largest = round_down(most_visitors)
    smaller = [visitors for visitors in (largest / 100, largest / 10) if visitors >= 1]
    keys = []
    for visitors in [*smaller, largest]:
        diameter = (area_a_visitor * visitors) ** 0.5
        keys.append(_legend_circle(markersize=diameter, color=DATA_COLOUR, alpha=_CIRCLE_ALPHA, markeredgewidth=0))
    labels = [count(visitors) for visitors in smaller]
    add_legend(figure, keys, [*labels, f"{count(largest)} visitors"])


def _legend_circle(**style: Any) -> Line2D:
    return Line2D([], [], linestyle="", marker="o", **style)

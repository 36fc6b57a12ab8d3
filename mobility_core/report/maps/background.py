"""An empty map as a figure: land and water, a graticule, a scale bar and the names of some towns."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from mobility_core.arrays import Floats
from mobility_core.places.naming import latitude, longitude
from mobility_core.report.figures import SMALL_FONT, new_figure, round_ticks
from mobility_core.report.maps.basemap import Basemap, crop_rings
from mobility_core.report.maps.projection import MapProjection
from mobility_core.report.palette import INK

MAP_COLOURS = {"water": "#dfeaf1", "land": "#fbfaf6", "border": "#a9b1b7", "grid": "#ccd5db"}

# The order of drawing, from the bottom up
GROUND_ZORDER = 0
CIRCLE_ZORDER = 3
SCALE_BAR_ZORDER = 5
TOWN_ZORDER = 6
START_ZORDER = 7

_MAP_WIDTH = 4.3  # inches, without the labels of the graticule
_MARGIN_HEIGHT = 0.95  # inches, for the legend and the footer
_FRAME_SIZE = 1.16  # times the spread of the places
_MIN_FRAME_KM = 0.6
_MIN_ASPECT = 0.65  # of height to width
_MAX_ASPECT = 1.05
_OUTLINE_REACH = 1.02  # outlines are cropped just outside the frame, where the cut does not show
_OUTLINE_DETAIL = 600  # they are true to one part in this many
_MAX_TOWNS = 12

# In shares of the frame's width and height
_SCALE_BAR_INSET = 0.04
_SCALE_BAR_ROOM = (0.3, 0.1)  # the lower left corner, in which no town is named
_TOWN_INSET = 0.03  # from the left and the bottom
_TOWN_TOP = 0.95
_NAME_RIGHT_END = 0.98
_CHARACTER_WIDTH = 0.016
_TOWN_SPACING = (0.2, 0.07)  # named towns lie this far apart, either across or up


class _MapFrame(NamedTuple):
    """The rectangle that a map shows. Both fields are (2,) arrays of x and y, in km."""

    centre: Floats
    size: Floats

    @property
    def lower_left(self) -> Floats:
        return self.centre - self.size / 2

    @property
    def upper_right(self) -> Floats:
        return self.centre + self.size / 2


def empty_map(basemap: Basemap, xy: Floats) -> tuple[Figure, Axes]:
    """A map that frames (n, 2) places, and does not yet show them."""
    width, height = np.maximum(_FRAME_SIZE * np.ptp(xy, axis=0), _MIN_FRAME_KM)
    aspect = float(np.clip(height / width, _MIN_ASPECT, _MAX_ASPECT))
    width = max(width, height / aspect)
    frame = _MapFrame(centre=(xy.max(axis=0) + xy.min(axis=0)) / 2, size=np.array([width, width * aspect]))

    figure, axes = new_figure(_MARGIN_HEIGHT + _MAP_WIDTH * aspect)
    _draw_land_and_water(axes, basemap, frame)
    _draw_graticule(axes, basemap.projection, frame)
    _draw_scale_bar(axes, frame)
    _name_towns(axes, basemap, frame)
    return figure, axes


def round_down(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than the value."""
    power = 10.0 ** np.floor(np.log10(value))
    limit = value * (1 + 1e-9)  # so that a rounding error does not turn 0.5 into 0.2
    return float(max(digit * power for digit in (1, 2, 5) if digit * power <= limit))


def _draw_land_and_water(axes: Axes, basemap: Basemap, frame: _MapFrame) -> None:
    reach_km = _OUTLINE_REACH * frame.size.max() / 2
    for rings, fill in ((basemap.land, MAP_COLOURS["land"]), (basemap.lakes, MAP_COLOURS["water"])):
        shapes = crop_rings(rings, reach_km, _OUTLINE_DETAIL, frame.centre)
        axes.add_collection(
            PolyCollection(shapes, facecolor=fill, edgecolor=MAP_COLOURS["border"], linewidth=0.5, zorder=GROUND_ZORDER)
        )
    axes.set_facecolor(MAP_COLOURS["water"])
    axes.spines[:].set_visible(True)


def _draw_graticule(axes: Axes, projection: MapProjection, frame: _MapFrame) -> None:
    left, bottom = frame.lower_left
    right, top = frame.upper_right
    km_per_lon, km_per_lat = projection.km_per_degree

    meridians = _round_degrees(projection.lon + left / km_per_lon, projection.lon + right / km_per_lon)
    x = (meridians - projection.lon) * km_per_lon
    axes.set_xticks(x, [longitude(degrees) for degrees in meridians], fontsize=SMALL_FONT)

    parallels = _round_degrees(projection.lat + bottom / km_per_lat, projection.lat + top / km_per_lat)
    parallels = parallels[abs(parallels) <= 90]
    y = (parallels - projection.lat) * km_per_lat
    axes.set_yticks(y, [latitude(degrees) for degrees in parallels], fontsize=SMALL_FONT)

    axes.grid(color=MAP_COLOURS["grid"], linewidth=0.4)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")


def _round_degrees(low: float, high: float) -> Floats:
    return np.array(round_ticks(5).tick_values(low, high))


def _draw_scale_bar(axes: Axes, frame: _MapFrame) -> None:
    width, _ = frame.size
    km = round_down(width / 4)
    x, y = frame.lower_left + _SCALE_BAR_INSET * frame.size
    axes.plot([x, x + km], [y, y], color=INK, linewidth=1.5, zorder=SCALE_BAR_ZORDER)
    label = f"{km:,g} km"
    axes.annotate(label, xy=(x, y), xytext=(0, 4), textcoords="offset points", fontsize=8, zorder=SCALE_BAR_ZORDER)


def _name_towns(axes: Axes, basemap: Basemap, frame: _MapFrame) -> None:
    box = {"facecolor": "white", "alpha": 0.65, "linewidth": 0, "pad": 0.6}
    for town in basemap.towns.iloc[_towns_to_name(basemap, frame)].to_dict("records"):
        axes.plot(town["x"], town["y"], ".", color=INK, markersize=2, zorder=TOWN_ZORDER)
        axes.annotate(
            town["name"],
            xy=(town["x"], town["y"]),
            xytext=(5, 4),
            textcoords="offset points",
            fontsize=SMALL_FONT,
            bbox=box,
            in_layout=False,
            zorder=TOWN_ZORDER,
        )


def _towns_to_name(basemap: Basemap, frame: _MapFrame) -> list[int]:
    """Positions in `basemap.towns`. Towns are taken in order, if their names fit and keep clear of earlier ones."""
    in_frame = (basemap.towns[["x", "y"]].to_numpy() - frame.lower_left) / frame.size
    across, up = in_frame.T
    name_end = across + _CHARACTER_WIDTH * basemap.towns["name"].str.len().to_numpy()
    fits = (across > _TOWN_INSET) & (name_end < _NAME_RIGHT_END) & (up > _TOWN_INSET) & (up < _TOWN_TOP)
    clears_scale_bar = (in_frame > _SCALE_BAR_ROOM).any(axis=1)

    is_candidate = fits & clears_scale_bar
    chosen: list[int] = []
    while is_candidate.any() and len(chosen) < _MAX_TOWNS:
        town = int(is_candidate.argmax())
        chosen.append(town)
        is_candidate &= (abs(in_frame - in_frame[town]) > _TOWN_SPACING).any(axis=1)
    return chosen

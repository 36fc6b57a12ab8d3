"""What all figures share. They are one column wide, so that they read on a phone and fit a journal's page."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mobility_core.report.formats import one_line
from mobility_core.report.palette import INK, MUTED

SMALL_FONT = 7.5  # points

_WIDTH = 4.6  # inches
_FOOTER_LENGTH = 240  # characters in all
_FOOTER_LINE_LENGTH = 78  # characters that fit the width
_LEGEND_ONE_ROW = 6  # entries that fit in one row
_LEGEND_COLUMNS = 4  # of a legend that has more

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, and the reader's browser draws it
    "svg.hashsalt": "report",  # the same figure gives the same file
    "text.parse_math": False,  # a label from the data may hold a dollar sign
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#aab2ba",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "grid.color": "#e6e9ec",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "savefig.dpi": 220,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Figures are made and saved inside this block, so the user's own Matplotlib settings do not reach them."""
    defaults = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The browser has fonts for scripts that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(height: float) -> tuple[Figure, Axes]:
    """An empty figure of one panel. The height is in inches."""
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def new_stacked_figure(height: float, panels: int) -> tuple[Figure, list[Axes]]:
    """An empty figure of panels one above another, which share their horizontal axis."""
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(panels, squeeze=False, sharex=True).flat)


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    columns = len(labels) if len(labels) <= _LEGEND_ONE_ROW else _LEGEND_COLUMNS
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def round_ticks(max_intervals: int, integer: bool = False) -> MaxNLocator:
    """Ticks that lie 1, 2 or 5 times a power of ten apart."""
    return MaxNLocator(max_intervals, steps=[1, 2, 5, 10], integer=integer)


def to_svg(figure: Figure, footer: str) -> bytes:
    """The footer is drawn into the figure, so that it stays with it wherever it is pasted."""
    lines = textwrap.fill(one_line(footer, _FOOTER_LENGTH), _FOOTER_LINE_LENGTH)
    figure.supxlabel(lines, x=0.01, ha="left", fontsize=SMALL_FONT, color=MUTED)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()

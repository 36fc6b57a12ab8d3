"""Figures one column wide, so that they read on a phone and fit a journal's page."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from mobility_core.report.exhibit import count, percent
from mobility_core.report.looks import DATA, looks

WIDTH = 4.6  # inches
INK, MUTED = "#1c2630", "#5a6672"

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,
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
def style() -> Iterator[None]:
    """Figures are made and saved inside this. The reader's browser draws their text, in any script."""
    defaults = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def svg(figure: Figure, footer: str) -> bytes:
    """The footer travels with the figure, wherever it is pasted."""
    figure.supxlabel(textwrap.fill(plain(footer, 240), 78), x=0.01, ha="left", fontsize=7.5, color=MUTED)
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def plain(label: str, length: int = 24) -> str:
    """A label from the data, on one line and of bounded length."""
    label = "".join(sign if sign.isprintable() else " " for sign in label)
    return label if len(label) <= length else label[: length - 1] + "…"


def panels(height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, squeeze=False, sharex=True)[:, 0])


def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels) if len(labels) < 7 else 4)


def ranking(table: pd.DataFrame, label: str) -> Figure:
    """A bar for each row of model, share, and the two ends of its interval."""
    models, shares, lows, highs = (table[column] for column in table)
    figure, axes = _bars(models, shares, [looks()[name].colour for name in models], 0.28)
    axes.hlines(range(len(table)), lows, highs, INK, linewidth=1.2)
    for row, (share, high) in enumerate(zip(shares, highs, strict=True)):
        axes.annotate(percent(share), (high, row), (5, 0), textcoords="offset points", va="center")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(xlabel=label, xlim=(0, max(1.15 * highs.max(), 0.05)))
    return figure


def sizes(names: "pd.Series[str]", people: "pd.Series[Any]") -> Figure:
    figure, axes = _bars(names.map(plain), people.astype(float), [DATA], 0.2)
    for row, value in enumerate(people):
        axes.annotate(count(value), (value, row), (4, 0), textcoords="offset points", va="center")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set_xlabel("Visitors")
    return figure


def daily(events: "pd.Series[Any]") -> Figure:
    """By date. A day that is withheld is a gap."""
    figure, (axes,) = panels(2.9)
    days = pd.date_range(events.index.min(), events.index.max() + pd.Timedelta(days=1))
    heights = events.astype(float).reindex(days).fillna(0)
    if len(days) < 70:
        axes.bar(days[:-1], heights[:-1], color=DATA)
    else:
        axes.fill_between(days, heights, step="post", color=DATA, linewidth=0, rasterized=len(days) > 2000)
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.margins(x=0)
    _count_axis(axes, "Events a day")
    return figure


def by_hour(table: pd.DataFrame, featured: str, across: str, label: str) -> Figure:
    """A line for each `model` through `hour` and `value`, and a band from `low` to `high` for one."""
    figure, (axes,) = panels(3.3)
    for name, rows in table.groupby("model", sort=False):
        axes.plot(rows["hour"], rows["value"], **_line(str(name)))
        if name == featured:
            axes.fill_between(rows["hour"], rows["low"], rows["high"], color=looks()[featured].colour, alpha=0.15, lw=0)
    first, last = table.loc[table["value"].notna(), "hour"].agg(["min", "max"])
    first, last = max(first - 2, 0), min(last + 2, 23)
    axes.set(xlabel=across, xticks=range(0, 24, 3 if last - first > 12 else 1), xlim=(first - 0.5, last + 0.5))
    _share_axis(axes, label)
    legend(figure, *axes.get_legend_handles_labels())
    return figure


def calibration(table: pd.DataFrame) -> Figure:
    """Each `model`'s `accuracy` against its mean `probability`."""
    figure, (axes,) = panels(3.3)
    axes.plot([0, 1], [0, 1], ":", color=MUTED, linewidth=1)
    for name, rows in table.groupby("model", sort=False):
        axes.plot(rows["probability"], rows["accuracy"], **_line(str(name)))
    axes.set(xlabel="Probability given to the first answer", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    _share_axis(axes, "Share that were right")
    legend(figure, *axes.get_legend_handles_labels())
    return figure


def learning(table: pd.DataFrame) -> Figure:
    """Each `model`'s `loss` and `val_loss` by `round`."""
    figure, (axes,) = panels(3.3)
    for name, rows in table.groupby("model", sort=False):
        axes.plot(rows["round"], rows["val_loss"], **_line(str(name), label=f"{name}, validation"))
        dashed = _line(str(name), label=f"{name}, training", linestyle="--", linewidth=1, markerfacecolor="white")
        axes.plot(rows["round"], rows["loss"], **dashed)
    axes.set(xlabel="Round of training", ylabel="Cross-entropy", xlim=(0.5, table["round"].max() + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def errors(table: pd.DataFrame) -> Figure:
    """By hours ahead: a model's column, and then those of two naive forecasts."""
    figure, (axes,) = panels(3.1)
    model, *naive = table.columns
    axes.plot(table[model], **_line(model))
    for name, dashes in zip(naive, ("--", ":"), strict=True):
        axes.plot(table[name], label=name, color=MUTED, linestyle=dashes, marker=".")
    axes.set(xlabel="Hours ahead", ylabel="Mean absolute error, devices", ylim=(0, 1.1 * table.max().max() or 1))
    axes.grid(axis="y")
    legend(figure, *axes.get_legend_handles_labels())
    return figure


def histograms(tables: Mapping[str, pd.DataFrame], across: str, colours: Sequence[Sequence[str]]) -> Figure:
    """A panel for each table, of bins by series. Each series has one colour, or one for each bin."""
    figure, stack = panels(3.9, len(tables))
    for axes, (title, table) in zip(stack, tables.items(), strict=True):
        width, middles = 0.8 / table.shape[1], np.arange(len(table))
        for number, (name, colour) in enumerate(zip(table, colours, strict=True)):
            bars = axes.bar(
                middles - 0.4 + width * (number + 0.5), table[name].fillna(0), width, color=colour, label=name
            )
            if len(colours) == 1:
                axes.bar_label(bars, list(map(count, table[name])), fontsize=7.5, padding=1, color=MUTED)
        axes.margins(x=0.02, y=0.15)
        axes.set_xticks(middles, [re.sub("–| to ", " to\n", label) for label in table.index], fontsize=8)
        axes.set_title(title)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
        _count_axis(axes, "Examples")
    stack[-1].set_xlabel(across)
    if len(colours) > 1:
        legend(figure, *stack[0].get_legend_handles_labels())
    return figure


def _bars(names: Any, values: Any, colours: Sequence[str], pitch: float) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(0.9 + pitch * max(len(names), 3))
    axes.barh(range(len(names)), values, 0.68, color=colours)
    axes.set_yticks(range(len(names)), list(names), color=INK)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.margins(x=0.16)
    return figure, axes


def _line(model: str, **changes: Any) -> dict[str, Any]:
    look = looks()[model]
    weight = {"linewidth": 2, "zorder": 3} if look.network else {"linewidth": 1.1}
    return {
        "label": model,
        "color": look.colour,
        "marker": look.marker,
        "ms": 3.6,
        "clip_on": False,
        **weight,
    } | changes


def _share_axis(axes: Axes, label: str) -> None:
    axes.set_ylim(0, float(np.clip(axes.get_ylim()[1], 0.05, 1.02)))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set_ylabel(label)
    axes.grid(axis="y")


def _count_axis(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(0, None))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y")

"""Bar charts, line charts and histograms. Each function draws a table, and returns the figure."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from mobility_core.report.figures import SMALL_FONT, add_legend, new_figure, new_stacked_figure, round_ticks
from mobility_core.report.formats import count, one_line, percent
from mobility_core.report.palette import DATA_COLOUR, INK, MUTED, NEUTRAL, ModelStyle
from mobility_core.units import HOURS_PER_DAY

# Heights, in inches
_LINE_CHART_HEIGHT = 3.3
_DAILY_CHART_HEIGHT = 2.9
_FORECAST_CHART_HEIGHT = 3.1
_HISTOGRAMS_HEIGHT = 3.9
_BAR_CHART_MARGIN = 0.9  # for the axis and the footer
_MODEL_ROW_HEIGHT = 0.28
_GROUP_ROW_HEIGHT = 0.2

_MIN_BAR_ROWS = 3  # a chart of fewer bars is still this high
_GROUP_LABEL_LENGTH = 24  # characters
_MAX_DAYS_AS_BARS = 68  # more days are drawn as one area
_MAX_DAYS_AS_VECTORS = 1999  # a longer area is drawn in pixels, to keep the file small
_HOURS_OF_MARGIN = 2  # shown before the first hour that has a value, and after the last
_MAX_HOURS_ALL_LABELLED = 12  # over a longer span, every third hour has a label
_MIN_SHARE_AXIS = 0.05  # an axis of shares reaches at least this far
_FULL_SHARE_AXIS = 1.02  # just past 100%, so that a marker there is whole
_BIN_WIDTH = 0.8  # of all the bars of a histogram's bin together, where bins are 1 apart

Styles = Mapping[str, ModelStyle]  # by model


def ranking(table: pd.DataFrame, styles: Styles, metric: str, x_label: str) -> Figure:
    """A bar for each `model`'s share in the column `metric`, with a line from its `_low` to its `_high`."""
    shares = table[metric]
    highs = table[f"{metric}_high"]
    colours = [styles[name].colour for name in table["model"]]
    figure, axes = _horizontal_bars(list(table["model"]), shares, colours, _MODEL_ROW_HEIGHT)
    axes.hlines(range(len(table)), table[f"{metric}_low"], highs, colors=INK, linewidth=1.2)
    for row, (share, high) in enumerate(zip(shares, highs, strict=True)):
        axes.annotate(percent(share), xy=(high, row), xytext=(5, 0), textcoords="offset points", va="center")
    axes.xaxis.set_major_formatter(_whole_percent())
    with_room_for_labels = 1.15 * highs.max()
    axes.set(xlabel=x_label, xlim=(0, max(with_room_for_labels, _MIN_SHARE_AXIS)))
    return figure


def group_sizes(table: pd.DataFrame) -> Figure:
    """A bar for each `group`'s `visitors`."""
    labels = [one_line(group, _GROUP_LABEL_LENGTH) for group in table["group"]]
    figure, axes = _horizontal_bars(labels, table["visitors"].astype(float), [DATA_COLOUR], _GROUP_ROW_HEIGHT)
    for row, visitors in enumerate(table["visitors"]):
        axes.annotate(count(visitors), xy=(visitors, row), xytext=(4, 0), textcoords="offset points", va="center")
    axes.xaxis.set_major_formatter(_whole_number())
    axes.set_xlabel("Visitors")
    return figure


def daily_events(events: "pd.Series[Any]") -> Figure:
    """From the events by date. A date that is missing is a gap."""
    figure, axes = new_figure(_DAILY_CHART_HEIGHT)
    days = pd.date_range(events.index.min(), events.index.max())
    heights = events.astype(float).reindex(days, fill_value=0)
    if len(days) <= _MAX_DAYS_AS_BARS:
        axes.bar(days, heights, color=DATA_COLOUR)
    else:
        edges = pd.date_range(days.min(), periods=len(days) + 1)  # the last is where the last day ends
        heights = heights.reindex(edges, fill_value=0)
        in_pixels = len(days) > _MAX_DAYS_AS_VECTORS
        axes.fill_between(edges, heights, step="post", color=DATA_COLOUR, linewidth=0, rasterized=in_pixels)
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    axes.margins(x=0)
    _set_count_axis(axes, "Events a day")
    return figure


def by_hour(table: pd.DataFrame, styles: Styles, featured: str, x_label: str, y_label: str) -> Figure:
    """A line for each `model` through `hour` and `value`. The featured one has a band from `low` to `high`."""
    figure, axes = new_figure(_LINE_CHART_HEIGHT)
    for name, rows in table.groupby("model", sort=False):
        axes.plot(rows["hour"], rows["value"], label=name, **_line_style(styles[str(name)]))
        if name == featured:
            colour = styles[featured].colour
            axes.fill_between(rows["hour"], rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0)
    hours = table.loc[table["value"].notna(), "hour"]
    first = max(hours.min() - _HOURS_OF_MARGIN, 0)
    last = min(hours.max() + _HOURS_OF_MARGIN, HOURS_PER_DAY - 1)
    tick_step = 1 if last - first <= _MAX_HOURS_ALL_LABELLED else 3
    axes.set(xlabel=x_label, xticks=range(0, HOURS_PER_DAY, tick_step), xlim=(first - 0.5, last + 0.5))
    _set_share_axis(axes, y_label)
    _add_legend_of(figure, axes)
    return figure


def calibration(table: pd.DataFrame, styles: Styles) -> Figure:
    """Each `model`'s `accuracy` against its mean `probability`, beside the diagonal on which they are equal."""
    figure, axes = new_figure(_LINE_CHART_HEIGHT)
    axes.plot([0, 1], [0, 1], linestyle=":", color=MUTED, linewidth=1)
    for name, rows in table.groupby("model", sort=False):
        axes.plot(rows["probability"], rows["accuracy"], label=name, **_line_style(styles[str(name)]))
    axes.set(xlabel="Probability given to the first answer", xlim=(0, _FULL_SHARE_AXIS), ylim=(0, _FULL_SHARE_AXIS))
    axes.xaxis.set_major_formatter(_whole_percent())
    _set_share_axis(axes, "Share that were right")
    _add_legend_of(figure, axes)
    return figure


def learning_curves(table: pd.DataFrame, styles: Styles) -> Figure:
    """Each `model`'s `loss` and `val_loss` by `round`."""
    figure, axes = new_figure(_LINE_CHART_HEIGHT)
    for name, rows in table.groupby("model", sort=False):
        style = _line_style(styles[str(name)])
        dashed: dict[str, Any] = style | {"linestyle": "--", "linewidth": 1, "markerfacecolor": "white"}
        axes.plot(rows["round"], rows["val_loss"], label=f"{name}, validation", **style)
        axes.plot(rows["round"], rows["loss"], label=f"{name}, training", **dashed)
    axes.set(xlabel="Round of training", ylabel="Cross-entropy", xlim=(0.5, table["round"].max() + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def forecast_errors(table: pd.DataFrame, styles: Styles, model: str) -> Figure:
    """From a table by hours ahead, with a column for the model and one for each of two simple forecasts."""
    figure, axes = new_figure(_FORECAST_CHART_HEIGHT)
    axes.plot(table[model], label=model, **_line_style(styles[model]))
    simple_forecasts = table.columns.drop(model)
    for name, linestyle in zip(simple_forecasts, ("--", ":"), strict=True):
        axes.plot(table[name], label=name, color=MUTED, linestyle=linestyle, marker=".")
    largest_error = table.to_numpy().max()
    top = 1.1 * largest_error if largest_error else 1
    axes.set(xlabel="Hours ahead", ylabel="Mean absolute error, devices", ylim=(0, top))
    axes.grid(axis="y")
    _add_legend_of(figure, axes)
    return figure


def error_histograms(tables: Mapping[str, pd.DataFrame], styles: Styles, x_label: str) -> Figure:
    """A panel for each table, by its title. A table has a row for each bin, and the examples of each model."""
    figure, panels = new_stacked_figure(_HISTOGRAMS_HEIGHT, len(tables))
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        width = _BIN_WIDTH / len(table.columns)
        left_edges = np.arange(len(table)) - _BIN_WIDTH / 2
        for number, model in enumerate(table.columns):
            centres = left_edges + width * (number + 0.5)
            axes.bar(centres, table[model].fillna(0), width, color=styles[model].colour, label=model)
        _label_histogram(axes, title, bins=list(table.index))
    bottom_panel = panels[-1]
    bottom_panel.set_xlabel(x_label)
    _add_legend_of(figure, bottom_panel)
    return figure


def difference_histograms(
    tables: Mapping[str, pd.DataFrame], styles: Styles, x_label: str, left: str, right: str
) -> Figure:
    """A panel for each table, by its title. A table has the examples of each bin in its column `difference`.

    The bins on either side of the middle one favour the models `left` and `right`, and have their colours.
    """
    figure, panels = new_stacked_figure(_HISTOGRAMS_HEIGHT, len(tables))
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        examples = table["difference"]
        bins_a_side = len(examples) // 2
        colours = [styles[left].colour] * bins_a_side + [NEUTRAL] + [styles[right].colour] * bins_a_side
        bars = axes.bar(np.arange(len(examples)), examples.fillna(0), _BIN_WIDTH, color=colours)
        axes.bar_label(bars, [count(number) for number in examples], fontsize=SMALL_FONT, padding=1, color=MUTED)
        _label_histogram(axes, title, bins=list(table.index))
    bottom_panel = panels[-1]
    bottom_panel.set_xlabel(x_label)
    return figure


def _label_histogram(axes: Axes, title: str, bins: Sequence[str]) -> None:
    on_two_lines = [re.sub("–| to ", " to\n", label) for label in bins]
    axes.margins(x=0.02, y=0.15)
    axes.set_xticks(np.arange(len(bins)), on_two_lines, fontsize=8)
    axes.set_title(title)
    axes.yaxis.set_major_locator(round_ticks(4, integer=True))
    _set_count_axis(axes, "Examples")


def _horizontal_bars(
    labels: Sequence[str], values: "pd.Series[float]", colours: Sequence[str], row_height: float
) -> tuple[Figure, Axes]:
    """The first bar is at the top."""
    rows = range(len(labels))
    figure, axes = new_figure(_BAR_CHART_MARGIN + row_height * max(len(rows), _MIN_BAR_ROWS))
    axes.barh(rows, values, height=0.68, color=colours)
    axes.set_yticks(rows, labels, color=INK)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(round_ticks(5))
    axes.set_ylim(bottom=len(rows) - 0.5, top=-0.5)
    axes.margins(x=0.16)
    return figure, axes


def _line_style(style: ModelStyle) -> dict[str, Any]:
    """The keywords of `Axes.plot`. A bold line lies on top."""
    keywords = {"color": style.colour, "marker": style.marker, "markersize": 3.6, "clip_on": False}
    if style.is_bold:
        return keywords | {"linewidth": 2, "zorder": 3}
    return keywords | {"linewidth": 1.1}


def _add_legend_of(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    add_legend(figure, handles, labels)


def _set_share_axis(axes: Axes, label: str) -> None:
    _, top = axes.get_ylim()
    axes.set_ylim(0, float(np.clip(top, _MIN_SHARE_AXIS, _FULL_SHARE_AXIS)))
    axes.yaxis.set_major_locator(round_ticks(6))
    axes.yaxis.set_major_formatter(_whole_percent())
    axes.set_ylabel(label)
    axes.grid(axis="y")


def _set_count_axis(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(0, None))
    axes.yaxis.set_major_formatter(_whole_number())
    axes.grid(axis="y")


def _whole_percent() -> PercentFormatter:
    return PercentFormatter(xmax=1, decimals=0)


def _whole_number() -> StrMethodFormatter:
    return StrMethodFormatter("{x:,.0f}")

"""The card with the map of where two groups go from the same start."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.report.formats import DASH, count, duration
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps import drawing
from mobility_core.report.maps.counts import VisitorCounts
from mobility_core.report.maps.places import MAP_CREDIT, MappedPlaces
from mobility_core.report.parts import Card
from mobility_core.traces.settings import Pair

_MAX_DESTINATIONS = 100  # from one start


class _FromStart(NamedTuple):
    """Where the two groups go from one location. A count of zero stands for nobody or for too few."""

    start: int
    at_start: Ints  # (2,) the visitors of each group who were there
    destinations: Ints  # (n,) the commonest, in order of their numbers
    visitors: Ints  # (2, n) of each group, who went on to each destination
    has_more: bool  # whether rarer destinations were left out


def onward_card(inputs: ReportInputs, slug: str, pair: Pair, places: MappedPlaces, counts: VisitorCounts) -> Card:
    """The figure shows the start at which the smaller of the two groups is largest. The interactive map has all."""
    starts = _starts_with_destinations(pair, counts)
    ahead = duration(inputs.horizon * inputs.dataset.domain.clock.step_minutes)
    note = (
        f"Of each group's visitors to the start, the share seen at each other place within the next {ahead}. "
        f"These are counts, not a model's output, and show from {inputs.min_count} visitors up."
    )
    if any(start.has_more for start in starts):
        note += f" Each start shows its {_MAX_DESTINATIONS} commonest destinations."

    sample = "0 starts"
    figure = None
    interactive = None
    if starts:
        drawn = max(starts, key=_busyness)
        start_xy = places.xy(np.array([drawn.start])).ravel()
        shares = _shares(drawn.visitors, drawn.at_start)
        figure = drawing.onward_map(places.basemap, start_xy, places.xy(drawn.destinations), shares, pair)
        views = [_for_script(start) for start in sorted(starts, key=_busyness, reverse=True)]
        interactive = {"kind": "onward", "groups": pair, "views": views}
        start_name = str(places.table.loc[drawn.start, "place"])
        sample = f"{_sizes_in_words(drawn, pair)} visitors at {start_name}. {MAP_CREDIT}"
    return Card(
        name=f"{slug}-onward",
        title="Where the two groups go",
        note=note,
        sample=sample,
        data=_table(starts, pair).join(places.table[["place", "lat", "lon"]], on="location"),
        figure=figure,
        interactive=interactive,
        wide=True,
    )


def _starts_with_destinations(pair: Pair, counts: VisitorCounts) -> list[_FromStart]:
    group_numbers = [counts.groups.index(group) for group in pair]
    starts = [
        _from_start(int(start), counts.onward[group_numbers, start_number])
        for start_number, start in enumerate(counts.starts)
    ]
    return [start for start in starts if len(start.destinations)]


def _from_start(start: int, reached: Ints) -> _FromStart:
    """From the (2, locations) visitors of the two groups who were seen at each location after the start."""
    at_start = reached[:, start]
    larger_share = _shares(reached, at_start).max(axis=0)
    candidates = np.flatnonzero(larger_share)
    candidates = candidates[candidates != start]
    commonest_first = candidates[np.argsort(-larger_share[candidates], kind="stable")]
    destinations = np.sort(commonest_first[:_MAX_DESTINATIONS])
    return _FromStart(
        start=start,
        at_start=at_start,
        destinations=destinations,
        visitors=reached[:, destinations],
        has_more=len(candidates) > len(destinations),
    )


def _shares(visitors: Ints, at_start: Ints) -> Floats:
    """(2, n) visitors as shares of each group's (2,) visitors at the start. A group with none there has zeros."""
    shares: Floats = visitors / np.maximum(at_start, 1)[:, None]
    return shares


def _busyness(start: _FromStart) -> tuple[int, int]:
    """For sorting: by the smaller of the two groups, and then by both together."""
    return int(start.at_start.min()), int(start.at_start.sum())


def _table(starts: list[_FromStart], pair: Pair) -> pd.DataFrame:
    """A row for each group, start and destination that has visitors to show."""
    rows = []
    for side, group in enumerate(pair):
        for start in starts:
            origin = {"start": start.start, "group": group, "visitors_at_start": start.at_start[side]}
            for location, visitors in zip(start.destinations, start.visitors[side], strict=True):
                if visitors:
                    rows.append(origin | {"location": location, "visitors": visitors})
    return pd.DataFrame(rows, columns=["start", "group", "visitors_at_start", "location", "visitors"])


def _sizes_in_words(start: _FromStart, pair: Pair) -> str:
    """Such as `120 NL and 85 DE`."""
    sizes = [count(size) if size else DASH for size in start.at_start]
    return " and ".join(f"{size} {group}" for size, group in zip(sizes, pair, strict=True))


def _for_script(start: _FromStart) -> dict[str, Any]:
    """As page.js reads a view: each row is a destination, and then the visitors of each of the two groups."""
    rows = np.column_stack([start.destinations, start.visitors.T])
    return {"start": start.start, "sizes": start.at_start.tolist(), "rows": rows.tolist()}

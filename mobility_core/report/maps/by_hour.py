"""The card with the map of visitors by hour of the day."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.places.zone_labels import ALL, OTHERS
from mobility_core.report.formats import count
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps import drawing
from mobility_core.report.maps.counts import VisitorCounts
from mobility_core.report.maps.places import MAP_CREDIT, MappedPlaces
from mobility_core.report.parts import Card
from mobility_core.units import HOURS_PER_DAY

_DEGREE_DECIMALS = 5  # about a metre


class _GroupHours(NamedTuple):
    """Where one group is seen. The locations at which it never shows are left out."""

    group: str
    locations: Ints  # (n,)
    visitors: Ints  # (n, 24)


def visitors_by_hour_card(inputs: ReportInputs, places: MappedPlaces, counts: VisitorCounts) -> Card:
    """The figure shows everyone at the busiest hour. The interactive map has every hour, and each group."""
    everyone = _where_seen(ALL, counts.everyone_by_hour)
    others = _where_seen(OTHERS, counts.others_by_hour)
    groups = [_where_seen(group, by_hour) for group, by_hour in zip(counts.groups, counts.by_hour, strict=True)]
    groups = [group for group in groups if len(group.locations)]
    tabulated = [everyone, *groups, others] if groups else [everyone]  # with no group shown, the others are everyone

    all_visitors = count(inputs.modelled_visitors)
    sample = f"{all_visitors} visitors in all"
    figure = None
    interactive = None
    if len(everyone.locations):
        busiest_hour = int(everyone.visitors.sum(axis=0).argmax())
        visitors = everyone.visitors[:, busiest_hour]
        is_seen = visitors > 0
        figure = drawing.circle_map(places.basemap, places.xy(everyone.locations[is_seen]), visitors[is_seen])
        choices = [_for_script(everyone, "Everyone", all_visitors)]
        for group in groups:
            choices.append(_for_script(group, group.group, count(inputs.group_sizes.get(group.group))))
        interactive = {"kind": "crowds", "hour": busiest_hour, "groups": choices}
        sample += f"; those seen at {_clock_time(busiest_hour)}, the busiest hour. {MAP_CREDIT}"
    return Card(
        name="crowds",
        title="Visitors by hour",
        note="The different visitors who were seen at each place in this hour of the day, on any day of the data. "
        f"A place shows from {inputs.min_count} visitors up, so small groups show at few places. "
        "Drag the map to move it, and choose a place in the list to go there.",
        sample=sample,
        data=_table(tabulated, places),
        figure=figure,
        interactive=interactive,
        wide=True,
    )


def _where_seen(group: str, by_hour: Ints) -> _GroupHours:
    """From the group's (24, locations) visitors."""
    locations = np.flatnonzero(by_hour.any(axis=0))
    return _GroupHours(group=group, locations=locations, visitors=by_hour[:, locations].T)


def _table(groups: list[_GroupHours], places: MappedPlaces) -> pd.DataFrame:
    """`group, location, lat, lon`, and a column for each hour in which a zero is left blank."""
    locations = np.concatenate([group.locations for group in groups])
    visitors = np.concatenate([group.visitors for group in groups])
    labels = np.concatenate([np.full(len(group.locations), group.group, object) for group in groups])
    table = places.table.loc[locations, ["lat", "lon"]].round(_DEGREE_DECIMALS).reset_index()
    table.insert(0, "group", labels)
    for hour in range(HOURS_PER_DAY):
        at_hour = np.ascontiguousarray(visitors[:, hour])
        table[_clock_time(hour)] = pd.arrays.IntegerArray(at_hour, mask=at_hour == 0)
    return table


def _for_script(group: _GroupHours, name: str, size: str) -> dict[str, Any]:
    """As page.js reads a group: each row is a location, and then its visitors in each hour."""
    return {"name": name, "size": size, "rows": np.column_stack([group.locations, group.visitors]).tolist()}


def _clock_time(hour: int) -> str:
    return f"{hour:02}:00"

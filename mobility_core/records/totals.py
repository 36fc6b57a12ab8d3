"""The counts of all the weeks together."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from mobility_core.records import times
from mobility_core.records.counting import HOW_CELLS_ADD_UP, WeeklyCounts, add_cells, histograms
from mobility_core.records.intervals import local_day

HALF_HOUR = times.HOUR // 2
LASTING = 2 * times.HOUR  # an id lasts if its first and last events are at least this far apart
# One user may be at a cell in many weeks, and a sum would pass that user off as a crowd.
_HOW_WEEKS_ADD_UP = HOW_CELLS_ADD_UP | {"users": "max", "unknown_users": "max"}


class Rejection(NamedTuple):
    file: int  # an index into the files that are read
    reason: str


@dataclass(frozen=True)
class RecordCounts:
    """`events` are kept rows, and unknown events are rows at unknown cells. A day is a local date, from 1970."""

    rejected: Counter[Rejection]  # by the second pass
    users: int
    extreme_times: tuple[int, ...]  # the first and the last, if there are events
    days: pd.DataFrame  # by day: events, users, returning_users, unknown_cell_events
    cells: pd.DataFrame  # by the cell's number: cell, and the columns of HOW_CELLS_ADD_UP. Users are its busiest week's
    groups: pd.DataFrame  # by group: events, users
    lasting_ids: pd.DataFrame  # by half-hour from 1970: how many are first_seen in it, and how many last_seen

    @classmethod
    def of(cls, weeks: WeeklyCounts, timezone: str) -> Self:
        by_user = weeks.users.groupby("user", sort=False)
        first_times = by_user["first_time"].min().to_numpy()
        last_times = by_user["last_time"].max().to_numpy()
        lasts = last_times - first_times >= LASTING

        days = weeks.days.drop(columns="week").set_index("day").sort_index()
        new_users = pd.Series(local_day(first_times, timezone)).value_counts()
        days["returning_users"] = days["users"] - new_users.reindex(days.index, fill_value=0)

        rejected = Counter[Rejection]()
        for row in weeks.rejected.to_dict("records"):
            rejected[Rejection(row["file"], row["reason"])] += row["rows"]
        return cls(
            rejected=rejected,
            users=len(first_times),
            extreme_times=(int(first_times.min()), int(last_times.max())) if len(first_times) else (),
            days=days,
            cells=add_cells(weeks.cells, ["number"], _HOW_WEEKS_ADD_UP).set_index("number"),
            groups=weeks.users.groupby("group").agg(events=("events", "sum"), users=("user", "nunique")),
            lasting_ids=histograms(
                first_seen=first_times[lasts] // HALF_HOUR, last_seen=last_times[lasts] // HALF_HOUR
            ),
        )

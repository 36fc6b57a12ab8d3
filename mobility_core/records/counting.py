"""Counting a shard's events and users in each local week. Shards share no user, so their counts add up."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Ints, run_starts
from mobility_core.records import values
from mobility_core.records.gathering import NO_GROUP, ParsedChunk, ShardRows, cell_ids
from mobility_core.records.intervals import local_day, week_of
from mobility_core.records.placing import PlacedRows
from mobility_core.records.validation import REASONS

MAX_UNKNOWN_CELLS = 200_000  # only the busiest are counted, which bounds the memory if a column holds no cells at all
WITHOUT_GROUP = "(none)"
HOW_CELLS_ADD_UP = {
    "events": "sum",
    "users": "sum",
    "unknown_events": "sum",
    "unknown_users": "sum",
    "first_unknown_day": "min",
    "last_unknown_day": "max",
}


@dataclass(frozen=True)
class WeeklyCounts:
    """Each table has the column `week`. `events` are kept rows, and unknown events are rows at unknown cells."""

    rejected: pd.DataFrame  # file (an index into the files), reason, rows. Of the second pass only
    days: pd.DataFrame  # day (a local date, from 1970), events, users, unknown_cell_events
    cells: pd.DataFrame  # number, cell, and the columns of HOW_CELLS_ADD_UP
    users: pd.DataFrame  # user, group, events, first_time, last_time

    @classmethod
    def join(cls, parts: Sequence["WeeklyCounts"]) -> Self:
        """The rows of all the parts, which is their sum if they share no week."""
        tables = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        return cls(**{name: pd.concat(table, ignore_index=True) for name, table in tables.items()})

    def of_weeks(self, weeks: Collection[int]) -> Self:
        return type(self)(**{name: table[table["week"].isin(weeks)] for name, table in vars(self).items()})


def count_shard(chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows, timezone: str) -> WeeklyCounts:
    day = local_day(placed.time, timezone)
    week = week_of(day)
    return WeeklyCounts(
        rejected=_count_rejections(chunks, rows, placed, week),
        days=_count_days(placed, day),
        cells=_count_cells(chunks, rows, placed, day, week),
        users=_count_users(rows, placed, week),
    )


def add_shards(counts: Iterable[WeeklyCounts]) -> WeeklyCounts:
    """The counts of one or more shards together. Only two are in memory at a time."""
    return reduce(_add, counts)


def add_cells(cells: pd.DataFrame, by: list[str], how: dict[str, str]) -> pd.DataFrame:
    """The rows of `WeeklyCounts.cells` that agree in the columns `by`, as one."""
    added = cells.groupby(by, as_index=False, sort=False).agg(how)
    return added.assign(cell=cells.drop_duplicates(by)["cell"].array)


def histograms(**columns: Ints) -> pd.DataFrame:
    """How often each number is in each array. There is a row for each number that is in any."""
    filled = [numbers for numbers in columns.values() if len(numbers)]
    least = min((int(numbers.min()) for numbers in filled), default=0)
    end = max((int(numbers.max()) + 1 for numbers in filled), default=0)
    counts = {name: np.bincount(numbers - least, minlength=end - least) for name, numbers in columns.items()}
    table = pd.DataFrame(counts, index=np.arange(least, end))
    return table[table.any(axis="columns")]


def _add(one: WeeklyCounts, other: WeeklyCounts) -> WeeklyCounts:
    both = WeeklyCounts.join([one, other])
    return WeeklyCounts(
        rejected=both.rejected.groupby(["week", "file", "reason"], as_index=False).sum(),
        days=both.days.groupby(["week", "day"], as_index=False).sum(),
        cells=_without_rarest_unknown(add_cells(both.cells, ["week", "number"], HOW_CELLS_ADD_UP)),
        users=both.users,
    )


def _count_rejections(chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows, week: Ints) -> pd.DataFrame:
    rejected = np.flatnonzero(~placed.is_kept)
    file_of_chunk = np.array([chunk.file for chunk in chunks], np.int64)
    file = file_of_chunk[rows.chunk[placed.row[rejected]]]
    table = pd.DataFrame({"week": week[rejected], "file": file, "reason": placed.reason[rejected]})
    counts = table.value_counts(sort=False).reset_index(name="rows")
    return counts.assign(reason=pd.array(REASONS, "str")[counts["reason"].to_numpy()])


def _count_days(placed: PlacedRows, day: Ints) -> pd.DataFrame:
    is_kept = placed.is_kept
    kept_days = day[is_kept]
    visits = run_starts(placed.user[is_kept], kept_days)  # a user's first event of each day
    unknown_days = day[placed.rejected_as("unknown_cell")]
    days = histograms(events=kept_days, users=kept_days[visits], unknown_cell_events=unknown_days)
    return days.assign(week=week_of(days.index.to_numpy())).reset_index(names="day")


def _count_users(rows: ShardRows, placed: PlacedRows, week: Ints) -> pd.DataFrame:
    kept = np.flatnonzero(placed.is_kept)
    starts = run_starts(placed.user[kept], week[kept], placed.group[kept])
    events = np.diff(starts, append=len(kept))
    first = kept[starts]
    last = kept[starts + events - 1]
    runs = {
        "week": week[first],
        "user": rows.user_numbers[placed.user[first]],
        "group": placed.group[first],
        "events": events,
        "first_time": placed.time[first],
        "last_time": placed.time[last],
    }
    by_user = pd.DataFrame(runs).groupby(["week", "user", "group"], as_index=False, sort=False)
    users = by_user.agg({"events": "sum", "first_time": "min", "last_time": "max"})
    labels = [*rows.groups.to_pylist(), WITHOUT_GROUP]
    label = np.where(users["group"] == NO_GROUP, len(labels) - 1, users["group"])
    return users.assign(group=pd.array(labels, "str")[label])


def _count_cells(
    chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows, day: Ints, week: Ints
) -> pd.DataFrame:
    """A cell's `users` are those of all the rows that name it, whether kept or not."""
    week_of_row = np.empty_like(week)
    week_of_row[placed.row] = week
    # A cell's number is a hash, so with the week added it stands for the pair. Pairs are numbered by first mention.
    pair_of_row, pairs = values.encoded(pa.array(rows.cell_number + week_of_row))
    size = len(pairs)
    first_mention = np.searchsorted(np.maximum.accumulate(pair_of_row), np.arange(size, dtype=pair_of_row.dtype))
    pair = pair_of_row[placed.row]
    unknown = placed.rejected_as("unknown_cell")
    counts = {
        "week": week_of_row[first_mention],
        "number": rows.cell_number[first_mention],
        "cell": cell_ids(chunks, rows, first_mention).to_pandas(),
        "events": np.bincount(pair[placed.is_kept], minlength=size),
        "users": _users_at(pair, placed.user, size),
        "unknown_events": np.bincount(pair[unknown], minlength=size),
        "unknown_users": _users_at(pair[unknown], placed.user[unknown], size),
    }
    table = pd.DataFrame(counts)
    unknown_days = pd.Series(day[unknown], dtype=float).groupby(pair[unknown])
    table["first_unknown_day"] = unknown_days.min()
    table["last_unknown_day"] = unknown_days.max()
    return _without_rarest_unknown(table[table["cell"].notna()])


def _without_rarest_unknown(cells: pd.DataFrame) -> pd.DataFrame:
    never_placed = cells[cells["events"] == 0]
    if len(never_placed) <= MAX_UNKNOWN_CELLS:
        return cells
    busiest_first = never_placed.sort_values(["users", "number", "week"], ascending=[False, True, True])
    return cells.drop(busiest_first.index[MAX_UNKNOWN_CELLS:])


def _users_at(label: Ints, user: Ints, labels: int) -> Ints:
    """How many distinct users each of the labels from 0 to `labels` - 1 has. The rows are sorted by user."""
    changes = run_starts(user, label)
    pairs = np.sort(user[changes].astype(np.int64) * labels + label[changes])
    return np.bincount(pairs[run_starts(pairs)] % max(labels, 1), minlength=labels)

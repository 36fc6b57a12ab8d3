"""Counting a shard's events and users by day, cell and group. Shards share no user, so their counts add up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Ints, run_starts
from mobility_core.records import times, values
from mobility_core.records.gathering import NO_GROUP, ParsedChunk, ShardRows, cell_ids
from mobility_core.records.placing import PlacedRows
from mobility_core.records.validation import REASONS

HALF_HOUR = times.HOUR // 2
LASTING = 2 * times.HOUR  # an id lasts if its first and last events are at least this far apart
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


class Rejection(NamedTuple):
    file: int  # an index into the files that are read
    reason: str


@dataclass(frozen=True)
class RecordCounts:
    """`events` are kept rows, and unknown events are rows at unknown cells. A day is a local date, from 1970."""

    rejected: Counter[Rejection]  # by the second pass
    users: int
    extreme_times: tuple[int, ...]  # the first and the last time of each shard that has events
    days: pd.DataFrame  # by day: events, users, returning_users, unknown_cell_events
    cells: pd.DataFrame  # by the cell's number: cell, and the columns of HOW_CELLS_ADD_UP
    groups: pd.DataFrame  # by group: events, users
    lasting_ids: pd.DataFrame  # by half-hour from 1970: how many are first_seen in it, and how many last_seen


def count_shard(chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows, timezone: str) -> RecordCounts:
    is_kept = placed.is_kept
    user = placed.user[is_kept]
    time = placed.time[is_kept]
    user_starts = run_starts(user)
    user_ends = np.append(user_starts, len(user))[1:] - 1
    first_times = time[user_starts]
    last_times = time[user_ends]
    unknown_days = _local_day(placed.time[placed.rejected_as("unknown_cell")], timezone)
    return RecordCounts(
        rejected=_count_rejections(chunks, rows, placed),
        users=len(user_starts),
        extreme_times=(int(first_times.min()), int(last_times.max())) if len(user) else (),
        days=_count_days(user, _local_day(time, timezone), unknown_days),
        cells=_count_cells(chunks, rows, placed, unknown_days),
        groups=_count_groups(user, placed.group[is_kept], rows.groups.to_pylist()),
        lasting_ids=_count_lasting_ids(first_times, last_times),
    )


def add_counts(counts: Iterable[RecordCounts]) -> RecordCounts:
    """The counts of one or more shards together. Only two are in memory at a time."""
    return reduce(_add, counts)


def _add(one: RecordCounts, other: RecordCounts) -> RecordCounts:
    both_cells = pd.concat([one.cells, other.cells])
    cells = both_cells.groupby(level=0).agg(HOW_CELLS_ADD_UP)
    cells["cell"] = both_cells.loc[~both_cells.index.duplicated(), "cell"]
    return RecordCounts(
        rejected=one.rejected + other.rejected,
        users=one.users + other.users,
        extreme_times=one.extreme_times + other.extreme_times,
        days=_add_tables(one.days, other.days),
        cells=_without_rarest_unknown(cells),
        groups=_add_tables(one.groups, other.groups),
        lasting_ids=_add_tables(one.lasting_ids, other.lasting_ids),
    )


def _add_tables(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([one, other]).groupby(level=0).sum()


def _local_day(time: Ints, timezone: str) -> Ints:
    return times.to_local(time, timezone) // times.DAY


def _count_rejections(chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows) -> Counter[Rejection]:
    rejected = np.flatnonzero(~placed.is_kept)
    counts = np.zeros((len(chunks), len(REASONS)), np.int64)
    np.add.at(counts, (rows.chunk[placed.row[rejected]], placed.reason[rejected]), 1)
    rejections = Counter[Rejection]()
    for chunk, reason in np.argwhere(counts):
        rejections[Rejection(chunks[chunk].file, REASONS[reason])] += int(counts[chunk, reason])
    return rejections


def _count_days(user: Ints, day: Ints, unknown_days: Ints) -> pd.DataFrame:
    """`user` and `day` are those of the sorted events. A returning user was seen on an earlier day."""
    visits = run_starts(user, day)  # a user's first event of each day
    is_return = np.ones(len(visits), bool)
    is_return[run_starts(user[visits])] = False
    return _histograms(
        events=day, users=day[visits], returning_users=day[visits[is_return]], unknown_cell_events=unknown_days
    )


def _count_lasting_ids(first_times: Ints, last_times: Ints) -> pd.DataFrame:
    lasts = last_times - first_times >= LASTING
    return _histograms(first_seen=first_times[lasts] // HALF_HOUR, last_seen=last_times[lasts] // HALF_HOUR)


def _histograms(**columns: Ints) -> pd.DataFrame:
    """How often each number is in each array. There is a row for each number that is in any."""
    filled = [numbers for numbers in columns.values() if len(numbers)]
    least = min((int(numbers.min()) for numbers in filled), default=0)
    end = max((int(numbers.max()) + 1 for numbers in filled), default=0)
    counts = {name: np.bincount(numbers - least, minlength=end - least) for name, numbers in columns.items()}
    table = pd.DataFrame(counts, index=np.arange(least, end))
    return table[table.any(axis="columns")]


def _count_groups(user: Ints, group: Ints, names: list[str]) -> pd.DataFrame:
    labels = [*names, WITHOUT_GROUP]
    label = np.where(group == NO_GROUP, np.int32(len(names)), group)
    counts = {"events": np.bincount(label, minlength=len(labels)), "users": _users_at(label, user, len(labels))}
    table = pd.DataFrame(counts, index=pd.Index(labels, dtype="str"))
    return table[table["events"] > 0].groupby(level=0).sum()


def _count_cells(
    chunks: Sequence[ParsedChunk], rows: ShardRows, placed: PlacedRows, unknown_days: Ints
) -> pd.DataFrame:
    """A cell's `users` are those of all the rows that name it, whether kept or not."""
    cell_of_row, numbers = values.encoded(pa.array(rows.cell_number))  # numbered in the order of their first mention
    size = len(numbers)
    first_mention = np.searchsorted(np.maximum.accumulate(cell_of_row), np.arange(size, dtype=cell_of_row.dtype))
    cell = cell_of_row[placed.row]
    unknown = placed.rejected_as("unknown_cell")
    counts = {
        "cell": cell_ids(chunks, rows, first_mention).to_pandas(),
        "events": np.bincount(cell[placed.is_kept], minlength=size),
        "users": _users_at(cell, placed.user, size),
        "unknown_events": np.bincount(cell[unknown], minlength=size),
        "unknown_users": _users_at(cell[unknown], placed.user[unknown], size),
    }
    table = pd.DataFrame(counts)
    days_by_cell = pd.Series(unknown_days, dtype=float).groupby(cell[unknown])
    table["first_unknown_day"] = days_by_cell.min()
    table["last_unknown_day"] = days_by_cell.max()
    table.index = pd.Index(numbers.to_numpy())
    return _without_rarest_unknown(table[table["cell"].notna()])


def _without_rarest_unknown(cells: pd.DataFrame) -> pd.DataFrame:
    never_placed = cells[cells["events"] == 0]
    if len(never_placed) <= MAX_UNKNOWN_CELLS:
        return cells
    busiest_first = never_placed.sort_index().sort_values("users", ascending=False, kind="stable")
    return cells.drop(busiest_first.index[MAX_UNKNOWN_CELLS:])


def _users_at(label: Ints, user: Ints, labels: int) -> Ints:
    """How many distinct users each of the labels from 0 to `labels` - 1 has. The rows are sorted by user."""
    changes = run_starts(user, label)
    pairs = np.sort(user[changes].astype(np.int64) * labels + label[changes])
    return np.bincount(pairs[run_starts(pairs)] % max(labels, 1), minlength=labels)

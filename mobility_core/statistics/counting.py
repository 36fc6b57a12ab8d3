"""One pass over the shards of clean events, which gives the true counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.execution.shards import shard_files, shard_name
from mobility_core.execution.sql import connect, frame, identifier, parquet
from mobility_core.files import scratch_folder
from mobility_core.records import times
from mobility_core.records.cleaning import CleanShard
from mobility_core.records.intervals import ALL_TIME, Interval, local_day
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.parsed_files import rows_by_hour
from mobility_core.records.settings import Input
from mobility_core.records.validation import REASONS
from mobility_core.statistics.flows import flow_facts
from mobility_core.statistics.nights import find_nights
from mobility_core.statistics.periods import Dates
from mobility_core.statistics.places import Places
from mobility_core.statistics.settings import Statistics
from mobility_core.statistics.stays import Stays
from mobility_core.statistics.tally import Breakdown, tally
from mobility_core.statistics.visits import find_visits, visitor_facts
from mobility_core.traces.settings import Visitors

_VISITOR_KEYS = ("period", "date", "group", "place")
_FLOW_KEYS = ("period", "date", "group", "kind", "origin", "destination", "nights")


@dataclass(frozen=True, eq=False)
class Rules:
    """All that decides a count, beside the events."""

    places: Places
    statistics: Statistics
    visitors: Visitors
    min_count: int

    def events_needed(self, dates: Dates) -> Interval:
        """Those that show the whole of every stay which touches the dates, or else that it is too long."""
        if self.visitors.max_stay_days is None:
            return ALL_TIME
        reach = self.visitors.max_stay_days * times.DAY + self.statistics.absence_hours * times.HOUR
        return dates.interval().widened(int(reach))


@dataclass(frozen=True, eq=False)
class Counts:
    """True counts, which have yet to pass the gate. Rows of which nothing can pass it are already left out."""

    visitors: pd.DataFrame  # the _VISITOR_KEYS, and the columns of `visitor_facts`
    flows: pd.DataFrame | None  # the _FLOW_KEYS, `count` and `visitors`
    events_by_date: "pd.Series[int]"  # for all the records: clean events near the counted dates, and elsewhere rows
    long_stays: int  # that touch the dates, and are left out
    rejected: Counter[str]  # rows by reason, near the counted dates
    clean_events: int  # that were left of the same rows


class _ShardTotals(NamedTuple):
    events_by_date: "pd.Series[int]"
    long_stays: int
    rejected: Counter[str]
    clean_events: int


def count(events: ParsedEvents, rules: Rules, breakdown: Breakdown, with_flows: bool, scratch: Path) -> Counts:
    """Flows are counted for the first of the breakdown's periods. Working files go under `scratch`."""
    needed = rules.events_needed(breakdown.dates)
    with scratch_folder("statistics", scratch) as work:
        work.chmod(scratch.stat().st_mode)  # a cluster's workers write there too
        for name in ("visitors", "flows"):
            (work / name).mkdir()
        shards = list(events.map(partial(_count_shard, events.input, rules, breakdown, with_flows, work), needed))
        people = ["visitors", "overnight_visitors"]  # the other devices are among these
        events_by_date = pd.concat([_rows_outside(needed, events), *(shard.events_by_date for shard in shards)])
        return Counts(
            visitors=_add_up(work / "visitors", _VISITOR_KEYS, people, rules.min_count),
            flows=_add_up(work / "flows", _FLOW_KEYS, ["visitors"], rules.min_count) if with_flows else None,
            events_by_date=events_by_date.groupby(level=0).sum(),
            long_stays=sum(shard.long_stays for shard in shards),
            rejected=sum((shard.rejected for shard in shards), events.unparsed or Counter()),
            clean_events=sum(shard.clean_events for shard in shards),
        )


def _count_shard(
    input: Input, rules: Rules, breakdown: Breakdown, with_flows: bool, work: Path, shard: CleanShard
) -> _ShardTotals:
    stays = Stays.of(shard.events(), input, rules.visitors, rules.statistics.absence_hours)
    membership = rules.places.holding(stays.positions)
    visits = find_visits(stays, membership, rules.statistics.min_stay_minutes)
    nights = find_nights(stays)

    file_name = shard_name(shard.index.remainder)
    _write(tally(visitor_facts(stays, visits, nights, membership), stays, breakdown), work / "visitors" / file_name)
    if with_flows:
        facts_by_kind = flow_facts(stays, visits, nights, rules.places, membership, breakdown.periods[0])
        _write(pa.concat_tables(tally(facts, stays, breakdown) for facts in facts_by_kind), work / "flows" / file_name)

    first = local_day(stays.too_long["since"].to_numpy(), input.zone)
    last = local_day(stays.too_long["until"].to_numpy(), input.zone)
    touches_dates = (first <= breakdown.dates.last) & (last >= breakdown.dates.first)
    rejected = np.bincount(shard.placed.reason[~shard.placed.is_kept], minlength=len(REASONS))
    return _ShardTotals(
        events_by_date=stays.events_by_date,
        long_stays=int(touches_dates.sum()),
        rejected=Counter(dict(zip(REASONS, rejected.tolist(), strict=True))),
        clean_events=int(shard.placed.is_kept.sum()),
    )


def _rows_outside(interval: Interval, events: ParsedEvents) -> "pd.Series[int]":
    """By date. They are not cleaned, but they tell a gap in the records from their end."""
    rows = pd.Series(rows_by_hour(events.files), dtype=np.int64)
    hour_start = rows.index.to_numpy(np.int64) * times.HOUR
    return rows.set_axis(local_day(hour_start, events.input.zone))[~interval.holds(hour_start)]


def _write(table: pa.Table, file: Path) -> None:
    with file.open("wb") as sink:
        pq.write_table(table, sink, store_schema=False, write_statistics=False)


def _add_up(folder: Path, keys: Sequence[str], people: Sequence[str], min_count: int) -> pd.DataFrame:
    """The sums over the shards, for the rows in which one of the columns `people` reaches `min_count`."""
    key_list = ", ".join(map(identifier, keys))
    sums = f"SELECT {key_list}, sum(COLUMNS(* EXCLUDE ({key_list})))::BIGINT FROM {parquet(*shard_files(folder))}"
    most_people = f"greatest({', '.join(map(identifier, people))})"
    with connect(folder) as db:
        return frame(db, f"FROM ({sums} GROUP BY {key_list}) WHERE {most_people} >= {min_count}")

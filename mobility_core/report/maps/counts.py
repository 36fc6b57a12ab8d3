"""Distinct visitors by place and hour, and by start and destination. No true count leaves this module."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, run_starts
from mobility_core.execution.shards import map_shards
from mobility_core.privacy import publish
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces
from mobility_core.units import HOURS_PER_DAY

_MAX_GROUPS = 24  # the largest are counted one by one, as are those that are translated
_MAX_STARTS = 40


@dataclass(frozen=True)
class VisitorCounts:
    """Zero stands for nobody and for too few alike. A visitor belongs to the group of their first trip."""

    groups: list[str]  # those that are counted one by one, the largest first
    starts: Ints  # the locations with the most visitors
    everyone_by_hour: Ints  # (24, locations)
    by_hour: Ints  # (groups, 24, locations)
    others_by_hour: Ints  # (24, locations) everyone who is not published under a group
    onward: Ints  # (groups, starts, locations) seen there within the horizon; at the start itself, all who were there


@dataclass(frozen=True)
class _CountingPlan:
    """What every shard is to count. Groups are numbered by their place in `groups`, and all others come after them."""

    domain: Domain
    groups: list[str]
    translated: Collection[str]
    starts: Ints
    horizon: int

    @property
    def by_hour_shape(self) -> tuple[int, ...]:
        return len(self.groups) + 1, HOURS_PER_DAY, self.domain.size

    @property
    def onward_shape(self) -> tuple[int, ...]:
        return len(self.groups), len(self.starts), self.domain.size


class _SparseCounts(NamedTuple):
    """The entries of a table of visitors that are not zero."""

    flat_index: Ints  # into the flattened table
    visitors: Ints


class _ShardCounts(NamedTuple):
    by_hour: _SparseCounts
    onward: _SparseCounts


def count_visitors(dataset: Dataset, translated: Collection[str], horizon: int, min_count: int) -> VisitorCounts:
    """`onward` is counted only for the groups that are `translated`. `horizon` is in steps."""
    sizes = dataset.summary["groups"]
    largest_first = sorted(sizes, key=sizes.get, reverse=True)
    groups = [group for rank, group in enumerate(largest_first) if rank < _MAX_GROUPS or group in translated]
    starts = np.argsort(-dataset.locations["users"].to_numpy(), kind="stable")[:_MAX_STARTS]
    plan = _CountingPlan(domain=dataset.domain, groups=groups, translated=translated, starts=starts, horizon=horizon)

    by_hour = np.zeros(plan.by_hour_shape, np.int32)
    onward = np.zeros(plan.onward_shape, np.int32)
    for shard in map_shards(partial(_count_shard, plan), dataset.shards):
        by_hour.ravel()[shard.by_hour.flat_index] += shard.by_hour.visitors
        onward.ravel()[shard.onward.flat_index] += shard.onward.visitors

    published_by_hour = _published(by_hour[: len(groups)], min_count)
    everyone_by_hour = by_hour.sum(axis=0)
    others_by_hour = everyone_by_hour - by_hour[: len(groups)].sum(axis=0, where=published_by_hour > 0)
    return VisitorCounts(
        groups=groups,
        starts=starts,
        everyone_by_hour=_published(everyone_by_hour, min_count),
        by_hour=published_by_hour,
        others_by_hour=_published(others_by_hour, min_count),
        onward=_published(onward, min_count),
    )


def _published(visitors: Ints, min_count: int) -> Ints:
    """The table as it may be published, with zero in place of each count that is withheld."""
    has_visitors = visitors > 0
    table = publish(pd.DataFrame({"users": visitors[has_visitors]}), min_count)
    published = np.zeros(visitors.shape, np.int32)
    published[has_visitors] = table["users"].fillna(0)
    return published


def _count_shard(plan: _CountingPlan, shard: Path) -> _ShardCounts:
    traces = read_traces(shard, plan.domain, within=False)
    visitor = np.repeat(traces.first_trip.astype(np.int32), traces.lengths)  # a number for each row's user
    group = np.repeat(_group_numbers(plan, traces.group[traces.first_trip]), traces.lengths)
    hour = plan.domain.clock.hour(traces.step)
    by_hour = _count_distinct(visitor, (group, hour, traces.location), plan.by_hour_shape)

    start_number = np.full(plan.domain.size, NOWHERE, np.int32)
    start_number[plan.starts] = np.arange(len(plan.starts))
    is_start = start_number != NOWHERE
    is_translated = np.zeros(len(plan.groups) + 1, bool)  # the others never are
    is_translated[: len(plan.groups)] = [name in plan.translated for name in plan.groups]
    at_a_start = np.flatnonzero(is_start[traces.location] & is_translated[group])
    origin, destination = _rows_reached(traces, at_a_start, plan.horizon)
    entry = (group[origin], start_number[traces.location[origin]], traces.location[destination])
    return _ShardCounts(by_hour=by_hour, onward=_count_distinct(visitor[origin], entry, plan.onward_shape))


def _group_numbers(plan: _CountingPlan, domain_groups: Ints) -> Ints:
    """From indices into the domain's groups, or NOWHERE, to the plan's numbers."""
    others = len(plan.groups)
    numbers = np.full(len(domain_groups), others, np.int32)
    for number, name in enumerate(plan.groups):
        numbers[domain_groups == plan.domain.groups.index(name)] = number
    return numbers


def _rows_reached(traces: Traces, rows: Ints, horizon: int) -> tuple[Ints, Ints]:
    """Origins and destinations: each row beside itself, and beside each row of its trip up to `horizon` steps later.

    Of the rows of one stay only the last is an origin, as it reaches all that the earlier ones do.
    """
    trip_end = traces.offsets[traces.trip(rows) + 1] - 1
    next_row = np.minimum(rows + 1, trip_end)
    ends_a_stay = (rows == trip_end) | (traces.location[next_row] != traces.location[rows])
    rows = rows[ends_a_stay]
    trip_end = trip_end[ends_a_stay]

    origins = [rows]
    destinations = [rows]
    for rows_ahead in range(1, horizon + 1):
        later = rows + rows_ahead
        steps_ahead = traces.step[np.minimum(later, trip_end)] - traces.step[rows]
        is_reached = (later <= trip_end) & (steps_ahead <= horizon)
        rows = rows[is_reached]
        trip_end = trip_end[is_reached]
        origins.append(rows)
        destinations.append(later[is_reached])
    return np.concatenate(origins), np.concatenate(destinations)


def _count_distinct(visitor: Ints, entry: tuple[Ints, ...], shape: tuple[int, ...]) -> _SparseCounts:
    """The distinct visitors in a table of this shape, from each sighting's visitor and its index along each axis.

    An entry and a visitor are joined into one number, because one column sorts many times faster than several.
    """
    visitors = int(visitor.max(initial=0)) + 1
    sightings = _flat_index((*entry, visitor), (*shape, visitors))
    sightings.sort()
    is_distinct = np.ones(len(sightings), bool)
    is_distinct[1:] = sightings[1:] != sightings[:-1]
    flat_index = sightings[is_distinct]
    flat_index //= visitors  # takes the visitor off again
    first_of_entry = run_starts(flat_index)
    counts = np.diff(first_of_entry, append=len(flat_index))
    return _SparseCounts(flat_index=flat_index[first_of_entry], visitors=counts.astype(np.int32))


def _flat_index(indices: tuple[Ints, ...], shape: tuple[int, ...]) -> Ints:
    """As `np.ravel_multi_index`, which takes twice as long because it checks every index."""
    flat_index = np.zeros(np.broadcast(*indices).shape, np.int64)
    for index, size in zip(indices, shape, strict=True):
        flat_index *= size
        flat_index += index
    return flat_index

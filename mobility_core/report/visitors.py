"""Distinct visitors by place and hour, and by start and destination. Nothing leaves here unsuppressed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Ints
from mobility_core.execution.shards import map_shards
from mobility_core.privacy import suppress
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces

MAX_GROUPS = 24
MAX_STARTS = 40

Counts = tuple[Ints, Ints]  # indices into a flattened table, and the people in each


@dataclass(frozen=True)
class Visitors:
    """Zero stands for nobody and for too few alike. A visitor belongs to the group of their first trip."""

    groups: list[str]  # the largest first, and those that are translated
    starts: Ints  # the locations with the most visitors
    by_hour: Ints  # (groups + 1, 24, locations). The last holds everyone who is not published under a group
    onward: Ints  # (groups, starts, locations) seen there within the horizon; at the start itself, all who were there


def count_visitors(dataset: Dataset, translated: Sequence[str], horizon: int, min_count: int) -> Visitors:
    """`onward` is counted only for the groups `translated`."""
    domain, users = dataset.domain, dataset.summary["groups"]
    ranked = sorted(users, key=users.get, reverse=True)
    groups = [group for rank, group in enumerate(ranked) if rank < MAX_GROUPS or group in translated]
    slots = np.full(len(domain.groups) + 1, len(groups), np.int32)  # the last one serves NOWHERE
    slots[[domain.groups.index(group) for group in groups]] = np.arange(len(groups))
    followed = np.array([group in translated for group in groups] + [False])
    starts = np.argsort(-dataset.locations["users"].to_numpy(), kind="stable")[:MAX_STARTS]

    by_hour = np.zeros((len(groups) + 1, 24, domain.size), np.int32)
    onward = np.zeros((len(groups), len(starts), domain.size), np.int32)
    for counts in map_shards(partial(_count_shard, domain, slots, followed, starts, horizon), dataset.shards):
        for table, (cells, people) in zip((by_hour, onward), counts, strict=True):
            table.reshape(-1)[cells] += people

    named = _published(by_hour[:-1], min_count)
    others = _published(by_hour.sum(axis=0, keepdims=True) - named.sum(axis=0), min_count)
    return Visitors(groups, starts, np.concatenate([named, others]), _published(onward, min_count))


def _published(people: Ints, min_count: int) -> Ints:
    cells, shown = np.flatnonzero(people), np.zeros(people.shape, np.int32)
    table = suppress(pd.DataFrame({"users": people.ravel()[cells]}), "users", min_count)
    shown.reshape(-1)[cells] = table["users"].fillna(0)
    return shown


def _count_shard(
    domain: Domain, slots: Ints, followed: Ints, starts: Ints, horizon: int, shard: Path
) -> tuple[Counts, Counts]:
    traces = read_traces(shard, domain, within=False)
    person = np.repeat(traces.first_trip.astype(np.int32), traces.lengths)
    slot = np.repeat(slots[traces.group[traces.first_trip]], traces.lengths)
    by_hour = _distinct((slot * 24 + domain.clock.hour(traces.step)) * domain.size + traces.location, person)

    start = np.full(domain.size, -1, np.int32)
    start[starts] = np.arange(len(starts))
    origins, rows = _onward(traces, np.flatnonzero((start >= 0)[traces.location] & followed[slot]), horizon)
    cells = (slot[origins] * len(starts) + start[traces.location[origins]]) * domain.size + traces.location[rows]
    return by_hour, _distinct(cells, person[origins])


def _onward(traces: Traces, origins: Ints, horizon: int) -> tuple[Ints, Ints]:
    """Each origin beside itself, and beside each row of its trip up to `horizon` steps later."""
    end = traces.offsets[traces.trip(origins) + 1] - 1
    leaves = (origins == end) | (traces.location[np.minimum(origins + 1, end)] != traces.location[origins])
    origins, end = origins[leaves], end[leaves]  # the last step of a stay reaches all that the earlier ones do
    found = [(origins, origins)]
    for ahead in range(1, horizon + 1):
        within = (origins + ahead <= end) & (
            traces.step[np.minimum(origins + ahead, end)] - traces.step[origins] <= horizon
        )
        origins, end = origins[within], end[within]
        found.append((origins, origins + ahead))
    return np.concatenate([origin for origin, _ in found]), np.concatenate([row for _, row in found])


def _distinct(cells: Ints, person: Ints) -> Counts:
    keys = cells.astype(np.int64)
    keys <<= 32
    keys |= person
    keys.sort()
    cells = keys[_opens(keys)] >> 32
    first = np.flatnonzero(_opens(cells))
    return cells[first], np.diff(first, append=len(cells)).astype(np.int32)


def _opens(ordered: Ints) -> Bools:
    opens = np.ones(len(ordered), bool)
    opens[1:] = ordered[1:] != ordered[:-1]
    return opens

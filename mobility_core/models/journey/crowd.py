"""What `journey` knows of the crowd: where people go from each location, and when and by whom each is visited.

A count that held an example's own answer would teach the network to trust counts too much. So training users fall
into folds, and an example sees the shares among the other folds only. Table 0 is everybody's, and the only one saved.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints, find_sorted, hash_integers, run_starts
from mobility_core.models.journey.history import endings
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces

FOLDS = 8
_BLOCKS = 4 * FOLDS  # of users, in order of arrival
_LATER = (1, 2, 4)  # rows between two visits that tie their locations together
_APART = (1, 2, 3, 4, 6)  # rows between the two visits of a pair that counts for a span
SPANS = (1, 3, 12)  # the most steps ahead in each span
_MIN_USERS = 5  # who took a turn, or it is forgotten
_MIN_GROUP_TRIPS = 50
_MAX_GROUPS = 31
_PRIOR_VISITS = 3  # pulls shares towards zero, and lifts towards one
_PRIOR_STAYS = 20  # pulls an hour's share of stays towards the location's


class Counts(NamedTuple):
    """Shares, rounded. Row `table * locations + location` describes a location in one table."""

    near: Ints  # (rows, candidates) the likeliest locations to follow
    ahead: Floats  # (rows, spans, candidates) each one's share of the steps that are so far ahead
    onward: Floats  # (rows, candidates) its share of the next steps after one whose last event was there
    later: Floats  # (rows, candidates) its share of the other locations seen soon before or after
    popularity: Floats  # (rows,) log share of all steps, over the mean share
    staying: Floats  # (rows,) share of the next steps that are at the same location
    hour_staying: Floats  # (rows, 24) the same for the next steps in that hour
    hour_lift: Floats  # (rows, 24) log of its share in that hour over its share in all
    day_lift: Floats  # (rows, 7) the same for a weekday
    group_lift: Floats  # (rows, group columns) the same for a group
    turn_from: Ints  # (turns,) sorted `turn_key`s: a row, and the location before it or the visitor's group
    turn_to: Ints  # (turns,) the next other location
    turn_share: Floats  # (turns,)


class _Tally(NamedTuple):
    ahead: Any  # sparse (spans * locations, locations)
    later: Any  # sparse (locations, locations)
    onward: Any
    stays: Ints  # (locations, 24, 2) next steps in that hour that are elsewhere, and that are at the same location
    hours: Ints  # (locations, 24)
    days: Ints  # (locations, 7)
    groups: Ints  # (locations, group columns)
    turns: Ints  # (common turns,) users


def folds(traces: Traces) -> Ints:
    """(trips,) from 1 to FOLDS. Users who arrive together, as a party does, nearly always share one."""
    first_trips, user = np.unique(traces.first_trip, return_inverse=True)
    first = traces.offsets[first_trips]
    order = np.lexsort((traces.location[first], traces.step[first]))
    block = np.empty(len(order), np.int64)
    block[order] = np.arange(len(order)) * min(_BLOCKS, len(order)) // len(order)
    fold: Ints = 1 + block[user] % FOLDS
    return fold


def group_columns(traces: Traces, domain: Domain) -> Ints:
    """(groups + 1,) each group's column of `group_lift`. Small groups, and NOWHERE at the end, have the empty 0."""
    trips = np.bincount(traces.group[traces.group >= 0], minlength=len(domain.groups) + 1)
    largest = np.argsort(-trips, kind="stable")[: min(_MAX_GROUPS, (trips >= _MIN_GROUP_TRIPS).sum())]
    columns = np.zeros(len(trips), np.int32)
    columns[largest] = 1 + np.arange(len(largest))
    return columns


def count(traces: Traces, fold: Ints, columns: Ints, domain: Domain, candidates: int) -> list[Counts]:
    """The table of everybody, then the table without each fold."""
    members = [np.flatnonzero(fold == number) for number in range(1, FOLDS + 1)]
    turns = [_turns(traces.of_trips(trips), columns, domain.size) for trips in members]
    common = _common(turns)
    tallies = [
        _tally(traces.of_trips(trips), find_sorted(common, turns.pop(0)), len(common), columns, domain)
        for trips in members
    ]
    total = _Tally(*(sum(values[1:], values[0]) for values in zip(*tallies, strict=True)))
    rest = (_Tally(*(whole - own for whole, own in zip(total, tally, strict=True))) for tally in tallies)
    fill = _fill(domain, total.hours.sum(axis=1), candidates)
    return [_shares(tally, number, common, fill, candidates) for number, tally in enumerate([total, *rest])]


def stack(tables: Sequence[Counts]) -> Counts:
    return Counts(*(np.concatenate(arrays) for arrays in zip(*tables, strict=True)))


def strongest(owner: Ints, location: Ints, strength: Floats, k: int) -> Ints:
    """(owners, k) the indices of each owner's strongest entries, of which it has at least `k`. Ties go by location."""
    weakness = ~strength.astype(np.float32).view(np.uint32) >> np.uint32(6)  # positive floats sort as their bits do
    order = np.argsort(owner.astype(np.int64) << 43 | weakness.astype(np.int64) << 17 | location)
    entries = np.bincount(owner)
    return order[(np.cumsum(entries) - entries)[:, None] + np.arange(k)]


def turn_key(row: Ints, before: Ints, size: int) -> Ints:
    """The key in `turn_from` of a row of the counts, reached from the location `before`, or by the group whose column
    is `before` less the number of locations."""
    return row * np.int64(size + _MAX_GROUPS + 1) + before


def _turns(traces: Traces, columns: Ints, size: int) -> Ints:
    """Each move with the location before it, and with its group, once for each user who made it, as sorted keys."""
    path, trip = traces.location, np.repeat(np.arange(len(traces.user), dtype=np.int32), traces.lengths)
    if traces.within is not None:  # the moves within steps count too
        last, before = traces.within.last_location, traces.within.location_before
        path, trip = np.column_stack([np.where(path == last, before, path), before, last]).ravel(), trip.repeat(3)
    arrives = run_starts(trip, path)
    path, trip = path[arrives], trip[arrives]
    column, user = columns[traces.group][trip], hash_integers(traces.user)[trip]
    onward, grouped = np.flatnonzero(trip[2:] == trip[:-2]) + 1, np.flatnonzero((np.diff(trip) == 0) & (column[1:] > 0))
    start, before = np.append(onward, grouped), np.append(path[onward - 1], size + column[grouped])
    keys = turn_key(path[start], before, size) * size + path[start + 1]
    return np.sort(keys[~pd.Index(user[start] ^ hash_integers(keys + 1)).duplicated()])


def _common(turns: list[Ints]) -> Ints:
    """The distinct keys that enough users share. It needs half the memory of counting them all."""
    keys = np.concatenate(turns)
    keys.sort()
    keys = keys[_MIN_USERS - 1 :][keys[_MIN_USERS - 1 :] == keys[: 1 - _MIN_USERS]]
    distinct: Ints = pd.unique(keys)
    return distinct


def _tally(traces: Traces, turn: Ints, turns: int, columns: Ints, domain: Domain) -> _Tally:
    size, location, minute = domain.size, traces.location, domain.clock.minute_of_week(traces.step)
    trip = np.repeat(np.arange(len(traces.user), dtype=np.int32), traces.lengths)

    def pairs(origin: Ints, destination: Ints, height: int) -> Any:
        keys, visits = np.unique(origin * np.int64(size) + destination, return_counts=True)
        return sparse.csr_array((visits.astype(np.int32), np.divmod(keys, size)), shape=(height, size))

    def visits(column: Ints, width: int) -> Ints:
        return np.bincount(location * width + column, minlength=size * width).reshape(size, width).astype(np.int32)

    ahead, ties = [], []
    for apart in _APART:
        rows = np.flatnonzero(trip[apart:] == trip[:-apart])
        origin, destination = location[rows], location[rows + apart]
        span = np.searchsorted(SPANS, traces.step[rows + apart] - traces.step[rows])
        ahead.append(pairs(span * size + origin, destination, (len(SPANS) + 1) * size)[: len(SPANS) * size])
        if apart in _LATER:
            ties.append(pairs(origin[origin != destination], destination[origin != destination], size))
    later, rows = sum(ties[1:], ties[0]), np.flatnonzero(traces.run_length[1:] > 1)
    stays = (location[rows] * 24 + minute[rows + 1] // 60 % 24) * 2 + (location[rows] == location[rows + 1])
    return _Tally(
        ahead=sum(ahead),
        onward=pairs(endings(traces, rows, True)[0], location[rows + 1], size),
        stays=np.bincount(stays, minlength=size * 48).reshape(size, 24, 2).astype(np.int32),
        later=2 * later + sparse.csr_array(later).T,
        hours=visits(minute // 60 % 24, 24),
        days=visits(minute // 1440, 7),
        groups=visits(columns[traces.group][trip], columns.max() + 1),
        turns=np.bincount(turn[turn >= 0], minlength=turns),
    )


def _fill(domain: Domain, visits: Ints, candidates: int) -> Any:
    """Sparse (locations, locations) weak reasons to be a candidate where counts run out: being near, or popular."""
    size, popular = domain.size, np.argsort(-visits, kind="stable")[: max(1, candidates // 4)]
    nearest = KDTree(domain.points).query(domain.points, range(1, candidates + 1))[1]
    columns = np.hstack([nearest, np.tile(popular, (size, 1))])
    strength = np.append(0.02 / np.arange(1, candidates + 1), 0.05 * visits[popular] / (visits.sum() + 1))
    rows = np.repeat(np.arange(size), len(strength))
    return sparse.csr_array((np.tile(strength, size), (rows, columns.ravel())), shape=(size, size))


def _shares(tally: _Tally, number: int, common: Ints, fill: Any, candidates: int) -> Counts:
    visits = tally.hours.sum(axis=1)
    size, popularity = len(visits), (visits + 1) / (visits + 1).sum()
    ahead, onward, later = (
        sparse.diags_array(1 / (pairs.sum(axis=1) + _PRIOR_VISITS)) @ pairs
        for pairs in (tally.ahead, tally.onward, tally.later)
    )
    by_span = [ahead[span * size : (span + 1) * size].sorted_indices() for span in range(len(SPANS))]
    following = by_span[0]
    stays = 2 * tally.stays + np.roll(tally.stays, 1, axis=1) + np.roll(tally.stays, -1, axis=1)
    hour_staying = (stays[..., 1] + _PRIOR_STAYS * following.diagonal()[:, None]) / (stays.sum(axis=2) + _PRIOR_STAYS)
    reasons = ((following + onward) / 2 + later / 2 + by_span[-1] / 4 + fill).tocoo()
    near = reasons.col[strongest(reasons.row, reasons.col, reasons.data, candidates)].astype(np.int32)
    cells = np.repeat(np.arange(size), candidates), near.ravel()

    def lift(seen: Ints) -> Floats:
        expected = popularity[:, None] * seen.sum(axis=0)
        return _rounded(np.log((seen + _PRIOR_VISITS) / (expected + _PRIOR_VISITS)))

    users = tally.turns[tally.turns >= _MIN_USERS]
    turn_from, turn_to = np.divmod(common[tally.turns >= _MIN_USERS], size)
    context = pd.factorize(turn_from)[0]
    turn_share = users / (np.bincount(context, users)[context] + _MIN_USERS)
    likely = turn_share >= 0.01
    return Counts(
        near=near,
        ahead=_rounded(np.stack([shares[cells].reshape(near.shape) for shares in by_span], axis=1)),
        onward=_rounded(onward.sorted_indices()[cells].reshape(near.shape)),
        later=_rounded(later.sorted_indices()[cells].reshape(near.shape)),
        popularity=_rounded(np.log(popularity * size)),
        staying=_rounded(following.diagonal()),
        hour_staying=_rounded(hour_staying),
        hour_lift=lift(tally.hours),
        day_lift=lift(tally.days),
        group_lift=lift(tally.groups * (np.arange(tally.groups.shape[1]) > 0)),
        turn_from=turn_key(np.array(number * size), turn_from[likely], size),
        turn_to=turn_to[likely].astype(np.int32),
        turn_share=_rounded(turn_share[likely]),
    )


def _rounded(values: Floats) -> Floats:
    return values.astype(np.float16)

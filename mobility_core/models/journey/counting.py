"""Counting the crowd's moves and visits, fold by fold."""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from mobility_core.arrays import NOT_FOUND, Ints, find_sorted, hash_integers, run_starts
from mobility_core.models.journey.crowd import (
    FOLDS,
    LONG_SPAN,
    NEXT_SPAN,
    NO_GROUP_COLUMN,
    SHORT_SPAN,
    SPAN_ENDS,
    group_turn_key,
    turn_key,
)
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.week import WeekTime
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces
from mobility_core.units import DAYS_PER_WEEK, HOURS_PER_DAY

LocationMatrix: TypeAlias = Any  # a sparse (locations, locations) array, from the row's location to the column's

MIN_TURN_USERS = 5  # a turn that fewer users took is forgotten, so that the saved model shows nobody's own path
# Counting every pair of a trip's rows would cost the square of its length, so a few lags stand for them all.
_SPAN_LAGS = (1, 2, 3, 4, 6)  # two rows of a trip count for a span if they are this many rows apart
_LATER_LAGS = (1, 2, 4)  # and as seen soon after each other if they are this many apart
_FORWARD_WEIGHT = 2  # a location that is seen soon after counts this many times as much as one seen soon before


class CrowdCounts(NamedTuple):
    """What some users did. The counts of separate users add up."""

    next_span: LocationMatrix  # pairs of rows of a trip that are one step apart
    short_span: LocationMatrix  # and those that are further apart, as SPAN_ENDS says
    long_span: LocationMatrix
    onward: LocationMatrix  # from where a step's last event was to the next step's location
    later: LocationMatrix  # pairs of different locations that are seen soon after each other, in either order
    next_steps_by_hour: Ints  # (locations, 24) the steps that follow one there, by their hour
    stays_by_hour: Ints  # (locations, 24) those of them that are at the same location
    visits_by_hour: Ints  # (locations, 24)
    visits_by_weekday: Ints  # (locations, 7)
    visits_by_group: Ints  # (locations, group columns)
    turn_users: Ints  # (common turns,) the users who took each


class FoldCounts(NamedTuple):
    by_fold: list[CrowdCounts]
    total: CrowdCounts
    turn_from: Ints  # (common turns,) the sorted keys, in table 0, of the turns that enough users took
    turn_to: Ints  # (common turns,) the location that each leads to

    def by_table(self) -> Iterator[CrowdCounts]:
        """Everybody's counts, and then those without each fold."""
        yield self.total
        for fold in self.by_fold:
            yield CrowdCounts._make(map(operator.sub, self.total, fold))


def count_folds(traces: Traces, fold: Ints, group_columns: Ints, domain: Domain) -> FoldCounts:
    """Count each fold apart. `fold` has a number for each trip."""
    trips_by_fold = [np.flatnonzero(fold == number) for number in range(1, FOLDS + 1)]
    turns_by_fold = [_turns(traces.of_trips(trips), group_columns, domain.size) for trips in trips_by_fold]
    common_turns = _common_turns(turns_by_fold)
    turn_users_by_fold = [_occurrences(common_turns, turns) for turns in turns_by_fold]
    del turns_by_fold  # the largest arrays here

    by_fold = [
        _count(traces.of_trips(trips), turn_users, group_columns, domain)
        for trips, turn_users in zip(trips_by_fold, turn_users_by_fold, strict=True)
    ]
    turn_from, turn_to = np.divmod(common_turns, domain.size)
    return FoldCounts(by_fold=by_fold, total=reduce(_add, by_fold), turn_from=turn_from, turn_to=turn_to)


def _add(one: CrowdCounts, other: CrowdCounts) -> CrowdCounts:
    return CrowdCounts._make(map(operator.add, one, other))


def _count(traces: Traces, turn_users: Ints, group_columns: Ints, domain: Domain) -> CrowdCounts:
    size = domain.size
    location = traces.location
    trip = _trip_of_each_row(traces)
    time = WeekTime(domain.clock.minute_of_week(traces.step))
    hour = time.hour

    followed = np.flatnonzero(traces.run_length[1:] > 1)  # the rows whose very next step was seen
    stayed = followed[location[followed] == location[followed + 1]]
    by_span = _count_spans(traces, trip, size)
    return CrowdCounts(
        next_span=by_span[NEXT_SPAN],
        short_span=by_span[SHORT_SPAN],
        long_span=by_span[LONG_SPAN],
        onward=_count_pairs(StepEndings(traces, followed).last_location, location[followed + 1], size),
        later=_count_later(traces, trip, size),
        next_steps_by_hour=_crosstab(location[followed], hour[followed + 1], size, HOURS_PER_DAY),
        stays_by_hour=_crosstab(location[stayed], hour[stayed + 1], size, HOURS_PER_DAY),
        visits_by_hour=_crosstab(location, hour, size, HOURS_PER_DAY),
        visits_by_weekday=_crosstab(location, time.weekday, size, DAYS_PER_WEEK),
        visits_by_group=_crosstab(location, group_columns[traces.group][trip], size, group_columns.max() + 1),
        turn_users=turn_users,
    )


def _count_spans(traces: Traces, trip: Ints, size: int) -> list[LocationMatrix]:
    """For each span, the pairs of rows of a trip that are so many steps apart."""
    by_span = [sparse.csr_array((size, size), dtype=np.int32) for _ in SPAN_ENDS]
    for lag in _SPAN_LAGS:
        rows = _rows_followed_in_trip(trip, lag)
        span_of_row = np.searchsorted(SPAN_ENDS, traces.step[rows + lag] - traces.step[rows])
        for span in range(len(SPAN_ENDS)):
            in_span = rows[span_of_row == span]
            by_span[span] += _count_pairs(traces.location[in_span], traces.location[in_span + lag], size)
    return by_span


def _count_later(traces: Traces, trip: Ints, size: int) -> LocationMatrix:
    forward = sparse.csr_array((size, size), dtype=np.int32)
    for lag in _LATER_LAGS:
        rows = _rows_followed_in_trip(trip, lag)
        origin = traces.location[rows]
        destination = traces.location[rows + lag]
        differ = origin != destination
        forward += _count_pairs(origin[differ], destination[differ], size)
    return _FORWARD_WEIGHT * forward + forward.T


def _count_pairs(origin: Ints, destination: Ints, size: int) -> LocationMatrix:
    pairs, counts = np.unique(origin * np.int64(size) + destination, return_counts=True)
    return sparse.csr_array((counts.astype(np.int32), np.divmod(pairs, size)), shape=(size, size))


def _crosstab(location: Ints, column: Ints, size: int, columns: int) -> Ints:
    """(size, columns) how often each location comes with each column."""
    counts = np.bincount(location * columns + column, minlength=size * columns)
    return counts.reshape(size, columns).astype(np.int32)


def _trip_of_each_row(traces: Traces) -> Ints:
    return np.repeat(np.arange(len(traces.user), dtype=np.int32), traces.lengths)


def _rows_followed_in_trip(trip: Ints, lag: int) -> Ints:
    """The rows whose trip goes on for at least `lag` more rows."""
    return np.flatnonzero(trip[lag:] == trip[:-lag])


class _Itinerary(NamedTuple):
    """The locations of all trips in order, with a row for each stay however long it was."""

    trip: Ints
    location: Ints


def _itinerary(traces: Traces) -> _Itinerary:
    """The moves within steps are included."""
    path = StepEndings(traces, np.arange(len(traces))).path
    location = np.column_stack(path).ravel()
    trip = np.repeat(_trip_of_each_row(traces), len(path))
    arrivals = run_starts(trip, location)
    return _Itinerary(trip=trip[arrivals], location=location[arrivals])


def _turns(traces: Traces, group_columns: Ints, size: int) -> Ints:
    """Every turn, once for each user who took it, as the sorted numbers `key * size + destination`.

    The keys are those of table 0, in which a location's row is its own number.
    """
    trip, location = _itinerary(traces)
    group_column = group_columns[traces.group][trip]

    mid_trip = _rows_followed_in_trip(trip, 2) + 1  # the stays that have another on either side
    keys = turn_key(location[mid_trip], location[mid_trip - 1], size)

    departures = _rows_followed_in_trip(trip, 1)
    in_large_group = departures[group_column[departures] != NO_GROUP_COLUMN]
    group_keys = group_turn_key(location[in_large_group], group_column[in_large_group], size)

    origins = np.append(mid_trip, in_large_group)
    turns = np.append(keys, group_keys) * size + location[origins + 1]
    user_hash = hash_integers(traces.user)[trip[origins]]
    user_and_turn = user_hash ^ turns.astype(np.uint64)  # one number for the two, in which repeats are quick to find
    is_repeat = pd.Index(user_and_turn).duplicated()
    return np.sort(turns[~is_repeat])


def _common_turns(turns_by_fold: list[Ints]) -> Ints:
    """The distinct turns that at least MIN_TURN_USERS users took, in order.

    Once sorted, such a turn is equal to the one MIN_TURN_USERS - 1 places on. Counting all turns would need twice the
    memory.
    """
    turns = np.concatenate(turns_by_fold)
    turns.sort()
    lag = MIN_TURN_USERS - 1
    is_common = turns[lag:] == turns[:-lag]
    common: Ints = pd.unique(turns[lag:][is_common])
    return common


def _occurrences(ordered: Ints, values: Ints) -> Ints:
    """How often each member of a sorted array is among the values."""
    index = find_sorted(ordered, values)
    return np.bincount(index[index != NOT_FOUND], minlength=len(ordered))

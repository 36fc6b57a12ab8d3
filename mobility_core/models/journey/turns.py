"""Counting the users who took each turn: a move, given where they came from or their group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Ints, find_sorted, hash_integers, run_starts
from mobility_core.models.journey.counting import rows_followed_in_trip, trip_of_each_row
from mobility_core.models.journey.crowd import NO_GROUP_COLUMN, group_turn_key, turn_key
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.rare_moves import rounded_counts
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces

_MIN_TURN_USERS = 5  # even where `Domain.min_users` is lower, since rarer turns are very many and say little


class TurnCounts(NamedTuple):
    """The turns that enough users took."""

    key: Ints  # sorted, as in table 0
    destination: Ints
    users: Ints  # rounded


def count_turns(traces: Traces, trips_by_fold: list[Ints], group_columns: Ints, domain: Domain) -> Iterator[TurnCounts]:
    """Everybody's turns, and then those without each fold."""
    min_users = max(domain.min_users, _MIN_TURN_USERS)
    turns_by_fold = [_turns(traces.of_trips(trips), group_columns, domain.size) for trips in trips_by_fold]
    common_turns = _common_turns(turns_by_fold, min_users)
    users_by_fold = [_occurrences(common_turns, turns) for turns in turns_by_fold]
    del turns_by_fold  # the largest arrays here

    all_users = np.sum(users_by_fold, axis=0)
    for left_out in (0, *users_by_fold):
        users = all_users - left_out
        is_common = users >= min_users
        key, destination = np.divmod(common_turns[is_common], domain.size)
        yield TurnCounts(key, destination, rounded_counts(users[is_common], domain.min_users))


class _Itinerary(NamedTuple):
    """The locations of all trips in order, with a row for each stay however long it was."""

    trip: Ints
    location: Ints


def _itinerary(traces: Traces) -> _Itinerary:
    """The moves within steps are included."""
    path = StepEndings(traces, np.arange(len(traces))).path
    location = np.column_stack(path).ravel()
    trip = np.repeat(trip_of_each_row(traces), len(path))
    arrivals = run_starts(trip, location)
    return _Itinerary(trip=trip[arrivals], location=location[arrivals])


def _turns(traces: Traces, group_columns: Ints, size: int) -> Ints:
    """Every turn, once for each user who took it, as the sorted numbers `key * size + destination`.

    The keys are those of table 0, in which a location's row is its own number.
    """
    trip, location = _itinerary(traces)
    group_column = group_columns[traces.group][trip]

    mid_trip = rows_followed_in_trip(trip, 2) + 1  # the stays that have another on either side
    keys = turn_key(location[mid_trip], location[mid_trip - 1], size)

    departures = rows_followed_in_trip(trip, 1)
    in_large_group = departures[group_column[departures] != NO_GROUP_COLUMN]
    group_keys = group_turn_key(location[in_large_group], group_column[in_large_group], size)

    origins = np.append(mid_trip, in_large_group)
    turns = np.append(keys, group_keys) * size + location[origins + 1]
    user_hash = hash_integers(traces.user)[trip[origins]]
    user_and_turn = user_hash ^ turns.astype(np.uint64)  # one number for the two, in which repeats are quick to find
    is_repeat = pd.Index(user_and_turn).duplicated()
    return np.sort(turns[~is_repeat])


def _common_turns(turns_by_fold: list[Ints], min_users: int) -> Ints:
    """The distinct turns that at least `min_users` users took, in order.

    Once sorted, such a turn is equal to the one `min_users` - 1 places on. Counting all turns would need twice the
    memory.
    """
    turns = np.concatenate(turns_by_fold)
    turns.sort()
    lag = min_users - 1
    is_common = turns[lag:] == turns[:-lag]
    common: Ints = pd.unique(turns[lag:][is_common])
    return common


def _occurrences(ordered: Ints, values: Ints) -> Ints:
    """How often each member of a sorted array is among the values."""
    index = find_sorted(ordered, values)
    return np.bincount(index[index != NOT_FOUND], minlength=len(ordered))

"""Counting the crowd's moves and visits, for everybody and without each fold.

Every count follows the rule of `rare_moves`: it needs enough users, no one of them dominates it, and it is rounded.
"""

from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from mobility_core.arrays import Ints
from mobility_core.models.journey.crowd import EVERYBODY, LONG_SPAN, NEXT_SPAN, SHORT_SPAN, SPAN_ENDS
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.week import WeekTime
from mobility_core.models.rare_moves import Repeats, move_keys, user_of_rows
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces
from mobility_core.units import DAYS_PER_WEEK, HOURS_PER_DAY

LocationMatrix: TypeAlias = Any  # a sparse array with a row for each location
Count = TypeVar("Count")

# Counting every pair of a trip's rows would cost the square of its length, so a few lags stand for them all.
_SPAN_LAGS = (1, 2, 3, 4, 6)  # two rows of a trip count for a span if they are this many rows apart
_LATER_LAGS = (1, 2, 4)  # and as seen soon after each other if they are this many apart


class CrowdCounts(NamedTuple, Generic[Count]):
    """What some users did. Each count is by location, and by a column."""

    # The column is another location
    next_span: Count  # pairs of rows of a trip that are one step apart
    short_span: Count  # and those that are further apart, as SPAN_ENDS says
    long_span: Count
    onward: Count  # from where a step's last event was to the next step's location
    soon_after: Count  # pairs of different locations that are seen soon after each other
    # The column is the hour of the next step
    stays_by_hour: Count  # the next steps that are at the same location
    departures_by_hour: Count  # and those that are elsewhere
    # Rows at the location
    visits: Count  # in one column
    visits_by_hour: Count
    visits_by_weekday: Count
    visits_by_group: Count


class _FoldRepeats(NamedTuple):
    """One kind of count, from which any fold can be left out."""

    repeats: Repeats
    fold: Ints  # of each of its rows
    shape: tuple[int, int]  # locations, columns

    @staticmethod
    def merge(parts: list["_FoldRepeats"]) -> "_FoldRepeats":
        keys = np.concatenate([part.repeats.keys for part in parts])
        times = np.concatenate([part.repeats.times for part in parts])
        users = np.concatenate([part.repeats.users for part in parts])
        fold = np.concatenate([part.fold for part in parts])
        order = np.lexsort((-times, keys))
        return _FoldRepeats(Repeats(keys[order], times[order], users[order]), fold[order], parts[0].shape)

    def without(self, fold: int, min_users: int) -> LocationMatrix:
        others = self.repeats._replace(users=np.where(self.fold == fold, 0, self.repeats.users))
        keys, counts = others.move_counts(min_users)
        _, columns = self.shape
        return sparse.csr_array((counts, np.divmod(keys, columns)), shape=self.shape)


def count_crowd(
    traces: Traces, trips_by_fold: list[Ints], group_columns: Ints, domain: Domain
) -> Iterator[CrowdCounts[LocationMatrix]]:
    """Everybody's counts, and then those without each fold. The rule holds for each on its own."""
    folds = range(1, len(trips_by_fold) + 1)
    by_fold = (
        _repeats_of_fold(traces.of_trips(trips), fold, group_columns, domain)
        for fold, trips in zip(folds, trips_by_fold, strict=True)
    )
    kinds = [_FoldRepeats.merge(list(parts)) for parts in zip(*by_fold, strict=True)]
    for left_out in (EVERYBODY, *folds):
        yield CrowdCounts._make(kind.without(left_out, domain.min_users) for kind in kinds)


def _repeats_of_fold(traces: Traces, fold: int, group_columns: Ints, domain: Domain) -> CrowdCounts[_FoldRepeats]:
    location = traces.location
    trip = trip_of_each_row(traces)
    user = user_of_rows(traces)
    time = WeekTime(domain.clock.minute_of_week(traces.step))
    hour = time.hour

    def count(rows: Ints, origin: Ints, column: Ints, columns: int) -> _FoldRepeats:
        """The rows only say who the users are."""
        repeats = Repeats.of(move_keys(origin, column, columns), user[rows])
        return _FoldRepeats(repeats, np.full(len(repeats.keys), fold, np.int8), shape=(domain.size, columns))

    def count_pairs(earlier: Ints, later: Ints) -> _FoldRepeats:
        return count(earlier, location[earlier], location[later], domain.size)

    def count_visits(column: Ints, columns: int) -> _FoldRepeats:
        return count(np.arange(len(traces)), location, column, columns)

    followed = np.flatnonzero(traces.run_length[1:] > 1)  # the rows whose very next step was seen
    stays = location[followed] == location[followed + 1]
    stayed = followed[stays]
    departed = followed[~stays]
    return CrowdCounts(
        next_span=count_pairs(*_pairs_in_span(traces, trip, NEXT_SPAN)),
        short_span=count_pairs(*_pairs_in_span(traces, trip, SHORT_SPAN)),
        long_span=count_pairs(*_pairs_in_span(traces, trip, LONG_SPAN)),
        onward=count(followed, StepEndings(traces, followed).last_location, location[followed + 1], domain.size),
        soon_after=count_pairs(*_pairs_soon_after(traces, trip)),
        stays_by_hour=count(stayed, location[stayed], hour[stayed + 1], HOURS_PER_DAY),
        departures_by_hour=count(departed, location[departed], hour[departed + 1], HOURS_PER_DAY),
        visits=count_visits(np.zeros_like(location), 1),
        visits_by_hour=count_visits(hour, HOURS_PER_DAY),
        visits_by_weekday=count_visits(time.weekday, DAYS_PER_WEEK),
        visits_by_group=count_visits(group_columns[traces.group][trip], group_columns.max() + 1),
    )


def _pairs_in_span(traces: Traces, trip: Ints, span: int) -> tuple[Ints, Ints]:
    """The earlier and the later row of the pairs that are as many steps apart as the span says."""
    lags = tuple(lag for lag in _SPAN_LAGS if lag <= SPAN_ENDS[span])  # rows are at least a step apart
    earlier, later = _pairs_in_trip(trip, lags)
    in_span = np.searchsorted(SPAN_ENDS, traces.step[later] - traces.step[earlier]) == span
    return earlier[in_span], later[in_span]


def _pairs_soon_after(traces: Traces, trip: Ints) -> tuple[Ints, Ints]:
    earlier, later = _pairs_in_trip(trip, _LATER_LAGS)
    differ = traces.location[earlier] != traces.location[later]
    return earlier[differ], later[differ]


def _pairs_in_trip(trip: Ints, lags: tuple[int, ...]) -> tuple[Ints, Ints]:
    """The earlier and the later row of the pairs of a trip's rows that are one of the lags apart."""
    earlier = [rows_followed_in_trip(trip, lag) for lag in lags]
    later = [rows + lag for rows, lag in zip(earlier, lags, strict=True)]
    return np.concatenate(earlier), np.concatenate(later)


def trip_of_each_row(traces: Traces) -> Ints:
    return np.repeat(np.arange(len(traces.user), dtype=np.int32), traces.lengths)


def rows_followed_in_trip(trip: Ints, lag: int) -> Ints:
    """The rows whose trip goes on for at least `lag` more rows."""
    return np.flatnonzero(trip[lag:] == trip[:-lag])

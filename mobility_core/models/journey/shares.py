"""Turning the crowd's counts into its tables: smoothed shares, for the likeliest locations only."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints
from mobility_core.models.journey.counting import CrowdCounts, LocationMatrix, count_crowd
from mobility_core.models.journey.crowd import FOLDS, NO_GROUP_COLUMN, CrowdTables, turn_keys_per_row
from mobility_core.models.journey.top_k import top_k
from mobility_core.models.journey.turns import TurnCounts, count_turns
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces

# Smoothing: imaginary observations that are added to the real ones
_PSEUDO_VISITS = 3  # pull shares and lifts towards zero
_PSEUDO_STEPS = 20  # pull an hour's share of stays towards the location's share over all hours
_PSEUDO_TURN_USERS = 5  # pull the shares of turns towards zero
_MIN_TURN_SHARE = 0.01  # rarer turns are dropped

_FORWARD_WEIGHT = 2  # a location that is seen soon after counts this many times as much as one seen soon before

# What each share weighs in choosing the locations that are kept as `near`
_NEXT_WEIGHT = 0.5  # of both the next step's share and the onward share
_LATER_WEIGHT = 0.5
_LONG_SPAN_WEIGHT = 0.25

# Where counts run out, nearby and popular locations fill `near`
_NEAREST_WEIGHT = 0.02  # of the nearest location. The second gets half of it, the third a third, and so on
_POPULAR_WEIGHT = 0.05  # times the location's share of all visits
_POPULAR_FRACTION = 0.25  # the popular locations that are offered, as a fraction of the number kept


class _TurnShares(NamedTuple):
    key: Ints
    destination: Ints
    share: Floats


def build_tables(traces: Traces, fold: Ints, group_columns: Ints, domain: Domain, candidates: int) -> list[CrowdTables]:
    """The table of everybody, and then the table without each fold. Each keeps `candidates` locations in a row."""
    trips_by_fold = [np.flatnonzero(fold == number) for number in range(1, FOLDS + 1)]
    turns_by_table = count_turns(traces, trips_by_fold, group_columns, domain)
    counts_by_table = count_crowd(traces, trips_by_fold, group_columns, domain)
    tables = []
    for table, (turns, counts) in enumerate(zip(turns_by_table, counts_by_table, strict=True)):
        turn_shares = _turn_shares(turns, first_row=table * domain.size, size=domain.size)
        tables.append(_table(counts, turn_shares, domain, candidates))
    return tables


def _table(counts: CrowdCounts[LocationMatrix], turns: _TurnShares, domain: Domain, candidates: int) -> CrowdTables:
    next_span = _row_shares(counts.next_span)
    short_span = _row_shares(counts.short_span)
    long_span = _row_shares(counts.long_span)
    onward = _row_shares(counts.onward)
    later = _row_shares(_FORWARD_WEIGHT * counts.soon_after + counts.soon_after.T)
    visits = counts.visits.sum(axis=1)
    fallback = _fallback_scores(domain, visits, candidates)
    scores = _NEXT_WEIGHT * (next_span + onward) + _LATER_WEIGHT * later + _LONG_SPAN_WEIGHT * long_span + fallback
    near = _best_columns(scores, candidates)
    ahead = [_at_columns(shares, near) for shares in (next_span, short_span, long_span)]

    popularity = (visits + 1) / (visits + 1).mean()  # so that no location's is zero
    staying = next_span.diagonal()
    group_lift = _lift(counts.visits_by_group.toarray())
    group_lift[:, NO_GROUP_COLUMN] = 0
    return CrowdTables(
        near=near,
        ahead=_rounded(np.stack(ahead, axis=1)),
        onward=_rounded(_at_columns(onward, near)),
        later=_rounded(_at_columns(later, near)),
        popularity=_rounded(np.log(popularity)),
        staying=_rounded(staying),
        hour_staying=_rounded(_staying_by_hour(counts, staying)),
        hour_lift=_rounded(_lift(counts.visits_by_hour.toarray())),
        day_lift=_rounded(_lift(counts.visits_by_weekday.toarray())),
        group_lift=_rounded(group_lift),
        turn_from=turns.key,
        turn_to=turns.destination.astype(np.int32),
        turn_share=_rounded(turns.share),
    )


def _row_shares(counts: LocationMatrix) -> LocationMatrix:
    """Each count over the total of its row."""
    shares = sparse.diags_array(1 / (counts.sum(axis=1) + _PSEUDO_VISITS)) @ counts
    return shares.sorted_indices()  # which makes looking entries up faster


def _best_columns(scores: LocationMatrix, count: int) -> Ints:
    """(locations, count) the columns with the highest scores in each row."""
    entries = scores.tocoo()
    best = top_k(owner=entries.row, location=entries.col, score=entries.data, k=count)
    columns: Ints = entries.col[best].astype(np.int32)
    return columns


def _at_columns(matrix: LocationMatrix, columns: Ints) -> Floats:
    """(locations, count) each row's values in its own columns."""
    size, count = columns.shape
    values: Floats = matrix[np.repeat(np.arange(size), count), columns.ravel()]
    return values.reshape(size, count)


def _fallback_scores(domain: Domain, visits: Ints, candidates: int) -> LocationMatrix:
    """Small scores for the nearest and the most popular locations, so that every row has enough to choose from."""
    ranks = np.arange(1, candidates + 1)
    _, nearest = KDTree(domain.points).query(domain.points, ranks.tolist())
    nearest_scores = _NEAREST_WEIGHT / ranks

    popular_count = max(1, int(_POPULAR_FRACTION * candidates))
    popular = np.argsort(-visits, kind="stable")[:popular_count]
    popular_scores = _POPULAR_WEIGHT * visits[popular] / (visits.sum() + 1)

    size = domain.size
    rows = np.repeat(np.arange(size), candidates + popular_count)
    columns = np.hstack([nearest, np.tile(popular, (size, 1))]).ravel()
    scores = np.tile(np.append(nearest_scores, popular_scores), size)
    return sparse.csr_array((scores, (rows, columns)), shape=(size, size))


def _staying_by_hour(counts: CrowdCounts[LocationMatrix], staying: Floats) -> Floats:
    stays_by_hour = counts.stays_by_hour.toarray()
    next_steps_by_hour = stays_by_hour + counts.departures_by_hour.toarray()
    stays = _smooth_over_hours(stays_by_hour) + _PSEUDO_STEPS * staying[:, None]
    next_steps = _smooth_over_hours(next_steps_by_hour) + _PSEUDO_STEPS
    return stays / next_steps


def _smooth_over_hours(counts: Ints) -> Ints:
    """(locations, 24) each hour's count twice, and those of the hours on either side once."""
    return 2 * counts + np.roll(counts, 1, axis=1) + np.roll(counts, -1, axis=1)


def _lift(visits: Ints) -> Floats:
    """(locations, columns) the log of the visits over those expected if each column had the overall shares."""
    expected = np.outer(visits.sum(axis=1), visits.sum(axis=0) / max(visits.sum(), 1))
    lift: Floats = np.log((visits + _PSEUDO_VISITS) / (expected + _PSEUDO_VISITS))
    return lift


def _turn_shares(turns: TurnCounts, first_row: int, size: int) -> _TurnShares:
    """The turns of the table that starts at `first_row`, each with its share of those that have the same key."""
    key = turns.key + first_row * turn_keys_per_row(size)
    key_number, _ = pd.factorize(key)
    users_with_key = np.bincount(key_number, weights=turns.users)[key_number]
    share = turns.users / (users_with_key + _PSEUDO_TURN_USERS)
    is_likely = share >= _MIN_TURN_SHARE
    return _TurnShares(key=key[is_likely], destination=turns.destination[is_likely], share=share[is_likely])


def _rounded(values: Floats) -> Floats:
    """To about three digits, which keeps the saved model small."""
    return values.astype(np.float16)

"""How much more or less often visitors go to a place than the crowd's moves expect, by what the place is to them.

That ratio is the *lift* of a *kind* of place. A place is new to a visitor, or visited in so many of their steps, or is
the present one and visited in so many. Taxis return to their haunts, which gives visited places a lift above that of
new ones. Museum visitors do not, which gives them a lower one.
"""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints, expand_ranges
from mobility_core.models.rare_moves import move_keys
from mobility_core.traces.traces import Queries
from mobility_core.traces.within import Within

_REMEMBERED_STEPS = 168  # the latest in which the user was seen: a week of hours
_VISIT_CLASSES = (1, 2, 4, 8, 16)  # the fewest visits of each

NEW = 0  # the kind of a place that the user has not been to. The visited kinds follow, and then the present ones
KINDS = 1 + 2 * len(_VISIT_CLASSES)

_PRIOR_ANSWERS = 3  # of each kind, both expected and observed, which keep a lift near one where little was seen
_SWEEPS = 20  # ten times as many gave the same validation loss


def within_of(queries: Queries) -> Within:
    assert queries.traces.within is not None, "A model that reads how each step ended is always given that."
    return queries.traces.within


class KnownPlaces(NamedTuple):
    """The places that the users of some queries have been to, in order of query and location."""

    query: Ints
    location: Ints
    kind: Ints


def known_places(queries: Queries, locations: int) -> KnownPlaces:
    """A visit is a step at a place. A place that was only seen near the end of some steps counts as visited once."""
    traces = queries.traces
    within = within_of(queries)
    stop = queries.last + 1
    past = expand_ranges(np.maximum(traces.first_row_of_user(queries.last), stop - _REMEMBERED_STEPS), stop)

    def keys_of(column: Ints) -> Ints:
        return move_keys(past.owner, column[past.member], locations)

    visited, counts = np.unique(keys_of(traces.location), return_counts=True)
    seen = np.unique(np.concatenate([visited, keys_of(within.last_location), keys_of(within.location_before)]))
    visits = np.ones(len(seen), np.int64)
    visits[np.searchsorted(seen, visited)] = counts

    query, location = np.divmod(seen, locations)
    kind = np.searchsorted(_VISIT_CLASSES, visits, side="right")
    kind[location == queries.present_place[query]] += len(_VISIT_CLASSES)
    return KnownPlaces(query=query, location=location, kind=kind)


class Outcomes(NamedTuple):
    """What the crowd's moves expected of some examples, and what happened."""

    expected: Floats  # (n, KINDS) the probability of all the places of each kind
    kind: Ints  # (n,) of the answer

    @staticmethod
    def of(crowd: Floats, known: KnownPlaces, answers: Ints) -> "Outcomes":
        """From (n, locations) probabilities and the (n,) true locations."""
        expected = np.zeros((len(answers), KINDS))
        np.add.at(expected, (known.query, known.kind), crowd[known.query, known.location])
        expected[:, NEW] = np.maximum(1 - expected.sum(axis=1), 0)

        kind = np.full(len(answers), NEW)
        is_answer = known.location == answers[known.query]
        kind[known.query[is_answer]] = known.kind[is_answer]
        return Outcomes(expected=expected, kind=kind)


def fit_lifts(expected: Floats, kind: Ints, weight: Floats) -> Floats:
    """(kinds,) the lifts with which each kind is predicted as often as it was observed, in (n,) weighted `Outcomes`.

    A prediction is scaled to add up to one, so each lift depends on the others. They are found by iterative scaling.
    """
    _, kinds = expected.shape
    observed = np.bincount(kind, weights=weight, minlength=kinds)
    lifts: Floats = np.ones(kinds)
    for _ in range(_SWEEPS):
        totals = expected @ lifts
        expected_without_lift = (weight / totals) @ expected
        lifts = (observed + _PRIOR_ANSWERS) / (expected_without_lift + _PRIOR_ANSWERS)
    return lifts

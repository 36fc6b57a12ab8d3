"""`revisit`, against answers worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest

from mobility_core.models.base import Run
from mobility_core.models.baselines.lifts import NEW, fit_lifts, known_places
from mobility_core.models.store import create
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries
from mobility_core.traces.within import WITHIN_COLUMNS, Within
from tests.toys import line, traces

SIZE = 6


def seen(trips, splits=None, users=None):
    """A step is a location, None, or (its location, where its last event was, the percent of the arrival there)."""
    steps = [[step if isinstance(step, tuple) else (step, step, 0) for step in trip] for trip in trips]
    plain = traces([[location for location, _, _ in trip] for trip in steps], splits, users)
    endings = [(last, at, arrival, 99, 2) for trip in steps for at, last, arrival in trip if at is not None]
    return replace(plain, within=Within(**dict(zip(WITHIN_COLUMNS, np.array(endings).T, strict=True))))


def fitted(training, splits=None):
    model = create("revisit", line(SIZE))
    model.fit(seen(training, splits), Run())
    return model


def asked(model, trip, ahead=1):
    history = seen([trip])
    return model.probabilities(Queries.of(history, np.array([len(history) - 1]), ahead))[0]


def test_a_lift_is_the_observed_answers_over_the_expected_ones():
    # Each kind is expected 20 times, and they are observed 30 and 10 times. Three are added to each count.
    lifts = fit_lifts(np.full((40, 2), 0.5), np.repeat([0, 1], [30, 10]), np.ones(40))
    assert lifts == pytest.approx([33 / 23, 13 / 23])


def test_the_kind_of_a_place_tells_the_visits_and_whether_it_is_the_present_one():
    history = seen([[5, 5], [0, 0, 0, 0], [1, (1, 2, 50), 3]], users=[1, 2, 2])
    known = known_places(Queries.of(history, np.array([len(history) - 1])), SIZE)
    assert dict(zip(known.location.tolist(), known.kind.tolist(), strict=True)) == {0: 3, 1: 2, 2: 1, 3: 5 + 1}


def test_the_crowds_shares_are_scaled_by_the_lifts():
    model = fitted([[0, 1]] * 6 + [[0, 2]] * 3)
    model.lifts[:] = 1
    # Nine transitions and one more, half of which goes by popularity: 18 steps, with one added to each location.
    from_place = (np.array([0.5, 6, 3, 0, 0, 0]) + 0.5 * np.array([10, 7, 4, 1, 1, 1]) / 24) / 10
    # The nine came from nowhere else, and beside them that direction has 100 unseen transitions.
    from_direction = (np.array([0, 6, 3, 0, 0, 0]) + 100 * from_place) / 109
    assert asked(model, [0]) == pytest.approx(from_direction)

    model.lifts[:, NEW] = 4
    scaled = from_place * [1, 1, 4, 4, 4, 4]  # nobody came from 1
    assert asked(model, [1, 0]) == pytest.approx(scaled / scaled.sum())


def test_it_starts_from_the_last_event_of_the_step():
    model = fitted([[0, 1]] * 20 + [[2, 3]] * 20)
    assert asked(model, [0]).argmax() == 1
    assert asked(model, [(0, 2, 90)]).argmax() == 3


def test_it_goes_on_in_the_same_direction():
    model = fitted([[1, 2, None]] * 60 + [[(0, 1, 10), 3]] * 50)
    assert asked(model, [(0, 1, 10)]).argmax() == 3
    assert asked(model, [(4, 1, 10)]).argmax() == 2


@pytest.mark.parametrize(("returning", "answers"), [(True, [1, 2]), (False, [2, 1])])
def test_it_learns_whether_places_are_revisited(returning, answers):
    # From 0 the crowd goes as often to 1 as to 2. Those who are asked about came by a way that nobody took.
    model = fitted([[1, 0, 1], [2, 0, 2]] * 20 if returning else [[1, 0, 2], [2, 0, 1]] * 20)
    assert [asked(model, [visited, 3, 0]).argmax() for visited in (1, 2)] == answers


def test_it_learns_that_those_who_have_only_just_arrived_stay():
    model = fitted([[(0, 1, 90), 1]] * 20 + [[(0, 1, 10), 2]] * 20)
    assert [asked(model, [(0, 1, arrival)]).argmax() for arrival in (90, 10)] == [1, 2]


def test_it_counts_apart_for_each_span_of_steps_ahead_also_across_gaps():
    model = fitted([[0, 1, None, 2, None, 3, *[None] * 30, 4]] * 20)
    assert [asked(model, [0], ahead).argmax() for ahead in (1, 2, 3, 4, 7, 8, 168)] == [1, 2, 2, 3, 3, 4, 4]


def test_it_counts_nothing_across_trips_or_from_validation_users():
    model = fitted([[3, 0], [1, 3]] * 9 + [[0, 2]] * 3 + [[0, 4]] * 9, splits=[TRAIN] * 21 + [VALIDATION] * 9)
    assert [asked(model, [0], ahead).argmax() for ahead in (1, 2, 4, 8)] == [2, 0, 0, 0]

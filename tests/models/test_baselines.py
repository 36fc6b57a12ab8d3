"""The counting models, against answers worked out on paper."""

import numpy as np
import pytest

from mobility_core.models.base import Run
from mobility_core.models.ranking import best, rank_of, top
from mobility_core.models.store import create
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries
from tests.toys import line, traces


def ranked(name, training, history, window=2, ahead=1, splits=None, users=None):
    """The top three after the last of the trips in `history`."""
    model, seen = create(name, line(6, window)), traces(history, users=users)
    model.fit(traces(training, splits), Run())
    locations, probabilities = best(model, Queries.of(seen, np.array([len(seen) - 1]), ahead), 3)
    return locations[0].tolist(), probabilities[0]


def test_stay_ranks_the_current_location_and_then_the_popular_ones():
    assert ranked("stay", [[4, 4, 4, 2, 2, 0]], [[0, 1]])[0] == [1, 4, 2]


def test_gmm_ranks_by_transition_counts():
    locations, probabilities = ranked("gmm", [[0, 1], [0, 1], [0, 1], [0, 2], [0, 2], [0, 3]], [[5, 0]])
    assert locations == [1, 2, 3]
    # Six transitions, and one more that is spread by popularity: 18 steps, with one added to each location.
    assert probabilities[0] == pytest.approx((3 + 0.5 * 4 / 18) / 7)


def test_gmm_counts_nothing_across_gaps_or_trips_or_from_validation_users():
    training = [[0, None, 1], [0, None, 1], [3, 0], [1, 3], [0, 2], [0, 4], [0, 4]]
    assert ranked("gmm", training, [[0]], splits=[TRAIN] * 5 + [VALIDATION] * 2)[0][0] == 2


def test_gmm_stays_where_it_has_seen_no_transition():
    assert ranked("gmm", [[0, 1]], [[5]])[0][0] == 5


def test_gmm_two_steps_ahead_sums_over_paths():
    # The likeliest single path, 0 1 4, has 0.4. The two paths to 5 have 0.6 together.
    locations, probabilities = ranked("gmm", [[0, 1, 4]] * 400 + [[0, 2, 5]] * 300 + [[0, 3, 5]] * 300, [[0]], ahead=2)
    assert locations[:2] == [5, 4]
    assert probabilities[:2] == pytest.approx([0.6, 0.4], abs=0.01)


SUFFIXES = [[0, 1, 2]] + [[3, 1, 4]] * 50 + [[3, 1, 5]] * 20


def test_vgmm_trusts_the_longest_suffix_and_fills_from_shorter_ones():
    assert ranked("vgmm", SUFFIXES, [[0, 1]])[0] == [2, 4, 5]
    assert ranked("gmm", SUFFIXES, [[0, 1]])[0] == [4, 5, 2]


@pytest.mark.parametrize("history", [[5, 1], [1], [0, None, 1]])
def test_vgmm_backs_off_from_an_unseen_or_broken_suffix(history):
    assert ranked("vgmm", SUFFIXES, [history])[0] == [4, 5, 2]


def test_vgmm_looks_as_far_back_as_the_window():
    training = [[0, 1, 2, 3]] + [[5, 1, 2, 4]] * 9
    assert [ranked("vgmm", training, [[0, 1, 2]], window=window)[0][0] for window in (2, 3)] == [4, 3]


def test_pmm_counts_the_users_own_transitions_on_all_their_trips():
    history = [[0, 5, 0, 5, 0, 5], [0, 2, 0, 2], [0, None, 3, 0, None, 3, 0, 1, 0]]
    assert ranked("pmm", [[0, 4]] * 9, history, users=[1, 2, 2])[0] == [2, 1, 0]


def test_pmm_otherwise_stays():
    assert ranked("pmm", [[0, 4]] * 9, [[1, 2, 0]])[0][0] == 0


@pytest.mark.parametrize("seed", range(3))
def test_top_and_rank_agree_with_a_stable_sort(seed):
    random = np.random.default_rng(seed)
    probabilities = random.integers(0, 4, (50, 21)).astype(np.float32)
    order, before = np.argsort(-probabilities, axis=1, kind="stable"), probabilities.copy()
    assert np.array_equal(top(probabilities, 99).locations, order)
    assert np.array_equal(probabilities, before)
    for place in (0, 7, 20):
        assert (rank_of(probabilities, order[:, place]) == place + 1).all()

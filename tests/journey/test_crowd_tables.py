"""The crowd's tables must hold neither a training question's own answer nor anybody's trace."""

from dataclasses import replace

import numpy as np
import pytest

from mobility_core.models.journey.crowd import EVERYBODY, NEXT_SPAN, assign_folds, group_columns, turn_key
from mobility_core.models.journey.shares import build_tables
from mobility_core.models.journey.top_k import top_k
from tests.toys import line, traces


def tables(seen, size, min_users=1, candidates=None):
    domain = replace(line(size), min_users=min_users)
    return build_tables(seen, assign_folds(seen), group_columns(seen, domain), domain, candidates or size)


def assert_same(one, other):
    for name, values in one._asdict().items():
        np.testing.assert_array_equal(values, getattr(other, name), err_msg=name)


def test_a_fold_does_not_see_its_own_transitions():
    seen = traces([[0, 1]] * 4 + [[0, 2]])
    by_number = tables(seen, 3)
    fold_of_last_user = assign_folds(seen)[-1]

    def shares(table):
        return table.ahead[0, NEXT_SPAN][np.argsort(table.near[0])]

    assert shares(by_number[EVERYBODY]).tolist() == [0, 4 / 8, 1 / 8]  # three visits of prior
    assert shares(by_number[fold_of_last_user]) == pytest.approx([0, 4 / 7, 0], abs=1e-3)


def test_a_party_shares_a_fold():
    seen = traces([[None] * (trip // 2) + [0, 1] for trip in range(640)])
    fold = assign_folds(seen)
    assert (fold[::2] == fold[1::2]).all()
    assert np.bincount(fold).tolist() == [0] + [80] * 8


def test_a_path_of_few_users_is_forgotten_however_often_they_take_it():
    everybody = tables(traces([[0, 1, 2]] * 5 + [[3, 4, 5] * 9] * 4), 6)[EVERYBODY]
    assert everybody.turn_from.tolist() == [turn_key(row=1, came_from=0, locations=6)]
    assert everybody.turn_to.tolist() == [2]


CROWD = [[0, 1, 1, 2, 3]] * 60 + [[3, 2, 2, 0, 1]] * 60  # enough for both groups to be counted


@pytest.mark.parametrize("habit", [[4, 7] * 200, [7] * 400, [4, None, None, 7, 5, None] * 50])
def test_what_four_users_do_shapes_no_table(habit):
    with_them = tables(traces(CROWD + [habit] * 4), 8, min_users=5, candidates=4)
    without = tables(traces(CROWD), 8, min_users=5, candidates=4)
    assert_same(with_them[EVERYBODY], without[EVERYBODY])


def test_a_heavy_user_counts_as_one_of_the_crowd_and_one_user_more_is_rounded_away():
    crowd = [[0, 1]] * 10 + [[0, 2]] * 5
    everybody = tables(traces([*crowd, [0, 2] * 200]), 3, min_users=5)[EVERYBODY]
    assert_same(everybody, tables(traces(crowd), 3, min_users=5)[EVERYBODY])
    shares = everybody.ahead[0, NEXT_SPAN][np.argsort(everybody.near[0])]
    assert shares == pytest.approx([0, 10 / 18, 5 / 18], abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_table_without_a_fold_is_the_one_that_the_other_users_would_give(seed):
    """So the network meets in serving what it learned on. Only the keys of turns name their table."""
    random = np.random.default_rng(seed)
    seen = traces([random.integers(6, size=random.integers(2, 30)).tolist() for _ in range(24)])
    by_number = tables(seen, 6, min_users=5)
    for fold in (1, 5):
        others = tables(seen.of_trips(np.flatnonzero(assign_folds(seen) != fold)), 6, min_users=5)[EVERYBODY]
        assert_same(by_number[fold]._replace(turn_from=others.turn_from), others)


@pytest.mark.parametrize("seed", range(3))
def test_top_k_agrees_with_lexsort(seed):
    random = np.random.default_rng(seed)
    owner, location = np.divmod(random.permutation(50 * 20), 20)
    score = random.choice(np.geomspace(1e-6, 10, 12), len(owner))  # so few values that there are ties
    expected = np.lexsort((location, -score, owner)).reshape(50, 20)[:, :7]
    np.testing.assert_array_equal(top_k(owner, location, score, k=7), expected)

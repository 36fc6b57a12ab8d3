"""The rule by which served models count moves, against values worked out on paper."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mobility_core.models.rare_moves import count_moves, made_by_enough, move_weights

# Move 7: user 1 makes it four times, user 2 twice and user 3 once. Move 9: only users 1 and 2 make it.
KEYS = np.array([7, 7, 7, 7, 9, 9, 9, 7, 7, 9, 7])
USER = np.array([1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3])


def test_a_user_counts_no_more_than_the_last_of_the_users_that_a_move_needs():
    assert move_weights(KEYS, USER, 3).tolist() == [0.25] * 4 + [0] * 3 + [0.5, 0.5, 0, 1]
    assert made_by_enough(KEYS, USER, 3).tolist() == (KEYS == 7).tolist()


def test_counts_are_capped_and_then_rounded():
    keys, counts = count_moves(KEYS, USER, 2)  # move 7 counts 2 + 2 + 1, and move 9 counts 1 + 1
    assert keys.tolist() == [7, 9]
    assert counts.tolist() == [6, 2]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-3, 3)), max_size=40), st.integers(0, 4))
def test_the_rule_agrees_with_plain_counting(moves, min_users):
    keys, user = np.array(moves, np.int64).reshape(-1, 2).T
    weights = move_weights(keys, user, min_users)
    counted = dict(zip(*count_moves(keys, user, min_users), strict=True))
    needed = max(min_users, 1)
    for key in range(4):
        times = sorted(Counter(user[keys == key]).values(), reverse=True)
        cap = times[needed - 1] if len(times) >= needed else 0
        expected = sum(min(each, cap) for each in times)
        assert np.isclose(weights[keys == key].sum(), expected, atol=1e-4)
        assert abs(counted.get(key, 0) - expected) <= needed / 2
        assert counted.get(key, 0) % needed == 0

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from mobility_core.privacy import count_in_words, publish


def test_small_rows_are_withheld_and_the_others_rounded():
    table = pd.DataFrame({"users": [15, 16, 18, 102], "examples": [400, 2, 0, 333], "accuracy": [0.1, 0.2, 0.3, 0.4]})
    published = publish(table, 16, counts=["examples"], figures=["accuracy"])
    assert published["users"].tolist() == [pd.NA, 15, 20, 100]
    assert published["examples"].tolist() == [pd.NA, 5, 0, 335]
    assert published["accuracy"].fillna(-1).tolist() == [-1, 0.2, 0.3, 0.4]


def test_a_pair_is_withheld_by_either_side():
    table = pd.DataFrame({"sources": [100, 12, 100], "targets": [12, 100, 100]})
    assert publish(table, 16, people=["sources", "targets"]).notna().all(axis=1).tolist() == [False, False, True]


def test_one_count_in_a_message():
    assert [count_in_words(users, 16) for users in (1, 15, 16, 1416)] == ["<16", "<16", "15", "1,415"]


def test_a_limit_of_zero_opens_the_gate():
    assert publish(pd.DataFrame({"users": [0, 1, 17]}), 0)["users"].tolist() == [0, 1, 17]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 10**9)), st.integers(3, 100), st.sampled_from(["int64", "Int64", "float64"]))
def test_what_is_published_is_a_near_multiple_of_five(users, min_count, dtype):
    table = pd.DataFrame({"users": users}, dtype=dtype)
    published = publish(table, min_count)["users"]
    assert published.notna().tolist() == [count >= min_count for count in users]
    assert (published.dropna() % 5 == 0).all()
    assert ((published - table["users"]).dropna().abs() <= 2).all()

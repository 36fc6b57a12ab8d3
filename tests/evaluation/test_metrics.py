"""Metrics, strata and intervals, against values worked out on paper."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mobility_core.evaluation import errors, strata
from mobility_core.evaluation.bootstrap import MetricSums, People
from mobility_core.evaluation.example_scores import measure
from mobility_core.places import geometry
from mobility_core.traces.traces import Queries
from tests.toys import line, traces


def sums_of(user, hits, dimensions=None, party=None, partner=None):
    """Of one model, `m`."""
    return MetricSums.of(
        People(user, user if party is None else party, partner), dimensions or {}, {"m": {"accuracy": hits}}
    )


def test_each_metric():
    domain = line(5)
    fixed = np.array([0.1, 0.4, 0.05, 0.25, 0.2], np.float32)  # ranks 1, 3, 4, 0, 2
    model = SimpleNamespace(
        domain=domain,
        keys=lambda queries: queries.last // 2,
        probabilities=lambda queries: np.tile(fixed, (len(queries), 1)),
    )
    metrics = measure(model, Queries.of(traces([[0] * 4]), np.arange(4)), np.array([1, 4, 0, 2]), domain.points)
    assert metrics["accuracy"].tolist() == [True, False, False, False]
    assert metrics["accuracy_top3"].tolist() == [True, True, False, False]
    assert metrics["mrr"] == pytest.approx([1, 1 / 3, 1 / 4, 1 / 5])
    assert metrics["error_km"] == pytest.approx([0, 30, 10, 10])
    assert metrics["error_km_top3"] == pytest.approx([0, 0, 10, 10])
    assert metrics["stated_probability"] == pytest.approx(0.4)


def test_distances():
    rome, milan = geometry.points(np.array([41.9028, 45.4642]), np.array([12.4964, 9.19]))
    assert geometry.distance_km(rome, milan) == pytest.approx(477, abs=1)
    paths = line(5).points[np.array([[0, 4, 0, 4], [2, 2, 2, 2], [0, 0, 0, 4]])]
    assert geometry.travelled_km(paths) == pytest.approx([120, 0, 40])
    assert geometry.radius_of_gyration_km(
        paths.reshape(-1, 3), np.arange(paths.size // 3).reshape(3, -1)
    ) == pytest.approx([20, 0, 300**0.5], rel=1e-4)


def test_the_papers_bins():
    assert list(strata.travelled_distance(np.array([10, 10.1, 50, 101]))) == [
        "≤10 km",
        "10–25 km",
        "25–50 km",
        ">100 km",
    ]
    assert list(strata.radius_of_gyration(np.array([0, 3.1, 20, 33]))) == ["≤3 km", "3–10 km", "10–32 km", ">32 km"]
    assert list(strata.location_frequency(np.array([0.0001, 0.002, 0.01]))) == ["≤0.05%", "0.1–0.5%", ">0.5%"]


def test_the_interval_resamples_users_and_not_examples():
    user = np.repeat(np.arange(100), 50)
    half_of_the_users = sums_of(user, user % 2)  # a standard error of 0.05
    half_of_each_user = sums_of(user, np.arange(5000) % 2)
    assert half_of_the_users.mean("m", "accuracy") == pytest.approx((0.5, 0.402, 0.598), abs=0.015)
    assert half_of_each_user.mean("m", "accuracy") == (0.5, 0.5, 0.5)


def test_companions_are_resampled_together():
    user = np.arange(2000)
    party = user // 20  # 100 parties, each all right or all wrong: a standard error of 0.05, and not of 0.011
    assert sums_of(user, party % 2, party=party).mean("m", "accuracy") == pytest.approx((0.5, 0.402, 0.598), abs=0.015)


def test_a_difference_is_paired():
    user = np.arange(100)
    sums = MetricSums.of(
        People(user, user), {}, {"m": {"accuracy": user % 2 + 0.25}, "baseline": {"accuracy": user % 2}}
    )
    assert sums.gain("m", "baseline", "accuracy") == (0.25, 0.25, 0.25)


def test_strata_add_up_over_shards_and_small_ones_are_withheld():
    def shard(user, hour, hit):
        return sums_of(np.array(user, int), np.array(hit), {"hour": strata.counted(np.array(hour, int), 3)})

    total = shard([1, 1, 1], [0, 0, 1], [1, 0, 1]) + shard([2, 2], [0, 0], [1, 1]) + shard([], [], [])
    table = total.table(min_count=2).set_index("stratum")
    assert table.loc["0", ["value", "examples", "users"]].tolist() == [0.75, 5, 5]
    assert table.loc[["1", "2"], ["value", "low", "high", "examples", "users"]].isna().all(axis=None)
    assert total.summary("m")["accuracy"] == 0.8


def test_a_stratum_of_pairs_is_withheld_if_its_partners_are_few():
    def shard(first_user):
        """In hour 0 the same 12 partners meet the users of every shard. In hour 1 each user has a partner."""
        user = np.tile(first_user + np.arange(12), 2)
        hour = np.repeat([0, 1], 12)
        partner = np.where(hour == 0, user - first_user, user + 1000)
        return sums_of(user, np.ones(24), {"hour": strata.counted(hour, 2)}, partner=partner)

    table = (shard(100) + shard(200)).table(min_count=16).set_index("stratum")
    assert table.loc["0", ["value", "examples", "users", "partners"]].isna().all()
    assert table.loc["1", ["value", "examples", "users", "partners"]].tolist() == [1, 25, 25, 25]


def test_a_calibration_bin_is_withheld_by_its_users_and_not_by_its_examples():
    confidence = np.repeat([0.25, 0.95], [100, 18])
    user = np.append(np.zeros(100, int), np.arange(18))
    table = errors.published_calibration(errors.calibration("m", confidence, confidence > 0.5, user), 16).dropna()
    assert table[["bin", "users", "examples", "probability", "accuracy"]].to_numpy().tolist() == [[9, 20, 20, 0.95, 1]]


def test_calibration_error():
    bins = errors.calibration("m", np.array([0.25] * 4 + [0.9, 1.0]), np.array([1, 1, 0, 0, 1, 0], bool), np.arange(6))
    assert errors.calibration_error(bins) == pytest.approx((abs(1 - 2) + abs(1.9 - 1)) / 6, abs=1e-6)


def test_shared_misses_count_only_what_both_miss():
    table = errors.shared_misses(
        "m", "r", 1, np.array([0, 3, 3, 30.0]), np.array([9, 0, 15, 30.0]), np.arange(4), resolution_km=2
    )
    counts = pd.Series(table["examples"].droplevel(["model", "rival", "top"])).loc[lambda n: n > 0].to_dict()
    assert counts == {
        ("all", "all"): 2,
        ("model", "≤5 km"): 1,
        ("model", "20–50 km"): 1,
        ("rival", "10–20 km"): 1,
        ("rival", "20–50 km"): 1,
        ("difference", "-5 to 5 km"): 1,
        ("difference", "5–20 km"): 1,
    }

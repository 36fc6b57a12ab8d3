"""The statistics of simulated and of real records, against counts that were made without them."""

from pathlib import Path

import pandas as pd
import pytest

import mobility_core as mc
from benchmarks.accuracy import VERONA
from benchmarks.statistics_truth import compare

DATA = Path(__file__).parents[3] / "shared" / "data" / "verona"


def test_inferred_nights_are_far_nearer_the_truth_than_a_strict_rule():
    inferred, strict = compare(users=4000, seed=2, without=["cruise", "resident", "machine"])
    assert -0.08 < inferred["nights"] <= 0
    assert strict["nights"] < -0.3
    assert inferred["by town"] < strict["by town"] / 3
    assert abs(inferred["same-day visits"]) < 0.1


def test_the_number_of_shards_changes_nothing(monkeypatch):
    events, cells = mc.simulate(600)
    results = []
    for shards in ("1", "5"):
        monkeypatch.setenv("MOBILITY_SHARDS", shards)
        results.append(mc.stats(events, cells, by="week", by_group=True, flows=True, privacy={"min_count": 3}))
    for one, five in zip(*results, strict=True):
        assert len(one) > 100
        pd.testing.assert_frame_equal(one, five)


@pytest.mark.skipif(not DATA.exists(), reason="needs Verona's swipes")
def test_veronas_visitors_are_a_plain_count_of_its_swipes():
    files = DATA / "data_2023.csv", DATA / "poi_it.csv"
    table = mc.stats(
        *files, input=VERONA["input"], discretize={"resolution_km": 0.01}
    )  # two sights are closer than 50 m
    swipes = pd.read_csv(files[0]).merge(pd.read_csv(files[1]), left_on="poi", right_on="id")
    swipes["date"] = pd.to_datetime(swipes["data_visita"])
    plain = swipes.groupby(["date", "latitude"])["id_veronacard"].nunique()
    expected = (plain[plain >= 16] / 5).round() * 5
    assert (
        table.dropna(subset=["lat", "visitors"]).set_index(["date", "lat"])["visitors"].to_dict() == expected.to_dict()
    )

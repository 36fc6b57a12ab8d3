"""From frames to answers, through the library's own functions."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.evaluation.validation_accuracy import validate_next_location
from mobility_core.records.settings import Input
from mobility_core.scoring.output import write_table
from mobility_core.scoring.predictions import score
from mobility_core.scoring.reading import Records
from tests.toys import START, events, north, walkers


@pytest.fixture(scope="module")
def data():
    return mc.prepare(walkers(300), window=2)


@pytest.fixture(scope="module")
def gmm(data):
    return mc.train("gmm", data)


def test_evaluation_of_a_ring_that_gmm_knows_by_heart(data, gmm):
    table = mc.evaluate([mc.train("stay", data), gmm])
    assert table["examples"].tolist() == [data.dataset.summary["examples"]["test"]] * 2
    assert table[["accuracy", "accuracy_moves", "gain"]].to_numpy().tolist() == [[0, 0, -1], [1, 1, 0]]
    strata = pd.DataFrame(table.attrs["strata"]).query("model == 'gmm' and metric == 'accuracy' and examples > 0")
    shown = strata.groupby("dimension")["stratum"].agg(list)
    assert shown["hour"] == ["3", "4", "5", "6", "7", "8"]  # of the answer, in Rome
    assert shown["window"] == ["seen in training"]
    assert shown["travelled_distance"][-1] == "25–50 km"


def test_every_user_gets_a_prediction_or_a_status(gmm):
    frame = events(
        ("one event", 0.5, 11),
        *(("gappy", hour, km) for hour, km in ((0, 0), (5, 30))),
        *(("resident", 100 * n, 40) for n in range(6)),
        *(("left the area", hour, km) for hour, km in ((0, 0), (1, 15))),
        *(("came back", hour, km) for hour, km in ((0, 15), (1, 0))),
        ("never near", 0, 900),
        ("no time", 0, 0),
    )
    frame["timestamp"] = frame["timestamp"].mask(frame["user_id"] == "no time")
    scored = mc.score(gmm, frame, top=1, as_of="last-seen").set_index("user_id")
    assert scored["status"].to_dict() == {
        **dict.fromkeys(["one event", "gappy", "resident", "came back"], "ok"),
        **dict.fromkeys(["left the area", "never near"], "outside_area"),
        "no time": "bad_time",
    }
    ok = scored.loc[["one event", "gappy", "resident", "came back"]]
    assert ok["lat"].tolist() == pytest.approx([north(20), north(40), north(0), north(10)])
    assert ((ok["time"] - START) / pd.Timedelta(hours=1)).tolist() == [1, 6, 501, 2]
    assert scored.loc["never near", ["time", "rank", "location", "probability"]].isna().all()


def test_a_new_antenna_needs_its_cell_table(gmm):
    frame = events(("a", 0, 0)).drop(columns=["lat", "lon"]).assign(cell_id="007")
    cells = pd.DataFrame({"cell_id": ["007"], "lat": [north(30)], "lon": [10.0]})
    without = mc.score(gmm, frame)
    assert without["status"].tolist() == ["unknown_cell"]
    assert "unknown cells" in without.attrs["drift"][0]
    assert mc.score(gmm, frame, cells)["lat"][0] == pytest.approx(north(40))


def test_a_horizon_gives_every_step_up_to_it(gmm):
    scored = mc.score(gmm, events(("a", 0, 0)), top=99, horizon=3)
    assert list(scored) == [
        "user_id",
        "time",
        "rank",
        "location",
        "lat",
        "lon",
        "probability",
        "model",
        "status",
        "name",
        "local_time",
    ]
    assert scored["rank"].tolist() == [1, 2, 3, 4, 5] * 3
    assert scored.query("rank == 1")["lat"].tolist() == pytest.approx([north(10), north(20), north(30)])
    assert scored.groupby("time")["probability"].sum().tolist() == pytest.approx([1] * 3, abs=1e-4)


def test_other_users_row_order_and_shards_change_no_answer(gmm, monkeypatch):
    frame = walkers(40, seed=3)
    plain = mc.score(gmm, frame)
    pd.testing.assert_frame_equal(mc.score(gmm, frame.query("user_id == 'u0'")), plain.query("user_id == 'u0'"))
    monkeypatch.setenv("MOBILITY_SHARDS", "5")
    pd.testing.assert_frame_equal(mc.score(gmm, frame.sample(frac=1, random_state=0)), plain)


def test_local_times_are_read_in_the_models_zone_unless_another_is_given(tmp_path):
    model = mc.train("gmm", mc.prepare(walkers(300), window=2, input={"timezone": "Asia/Tokyo"}))
    noon = events(("a", 0, 0)).assign(timestamp="2024-01-10 12:00:00")
    for zone, next_step in [(None, "2024-01-10T04:00Z"), ("UTC", "2024-01-10T13:00Z")]:
        score(model.bundle, Records([noon], input=Input(timezone=zone)), tmp_path / "out.parquet", top=1)
        assert pd.read_parquet(tmp_path / "out.parquet")["time"].tolist() == [pd.Timestamp(next_step)]


def test_no_records_give_no_rows(gmm):
    assert mc.score(gmm, walkers(1)[:0]).shape == (0, 11)


def test_drift_is_told_from_chance(gmm):
    assert mc.score(gmm, walkers(200, seed=1)).attrs["drift"] == []
    assert mc.score(gmm, events(("a", 0, 0, "NL"))).attrs["drift"] == []
    notes = mc.score(gmm, events(*((f"k{n}", 0, 0, "KR") for n in range(200)))).attrs["drift"]
    assert ["locations" in notes[0], "groups" in notes[1]] == [True, True]


def test_the_training_data_itself_has_not_drifted_however_many_locations_were_rare():
    frame = pd.concat([walkers(300), events(*((f"loner{n}", 0, 100 + 5 * n) for n in range(600)))])
    scored = mc.score(mc.train("gmm", mc.prepare(frame, window=2)), frame)
    assert (scored.attrs["users"], scored.attrs["drift"]) == ({"outside_area": 600, "ok": 300}, [])


def test_a_bundle_scores_on_its_own_and_a_newer_format_is_refused(gmm, tmp_path):
    folder = gmm.save(tmp_path / "bundle").folder
    pd.testing.assert_frame_equal(mc.score(mc.load(folder), walkers(3)), mc.score(gmm, walkers(3)))
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".npz", ".parquet"}
    (folder / "bundle.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(mc.SettingsError, match="has format 99"):
        mc.load(folder)


def test_a_model_that_stores_traces_is_not_packed(data, tmp_path):
    with pytest.raises(mc.SettingsError, match="stores visitors' traces"):
        mc.train("vgmm", data).save(tmp_path / "bundle")


def test_an_older_model_is_judged_on_what_it_never_trained_on_and_by_the_newer_locations():
    data = mc.prepare(walkers(300), window=2, split={"by": "user"})
    gmm = mc.train("gmm", data)
    shifted = walkers(300)[::-1].assign(lat=lambda frame: frame["lat"] + 0.003)
    older = mc.train("gmm", mc.prepare(shifted[: 8 * 250], window=2, split={"by": "user", "seed": 5}))
    assert older.saved.domain.lat.tolist() != gmm.saved.domain.lat.tolist()
    contest = validate_next_location(data.dataset, {"new": gmm.saved, "old": older.saved})
    assert contest.accuracy == {"new": 1, "old": 1}
    assert 0 < contest.examples < 0.6 * validate_next_location(data.dataset, {"new": gmm.saved}).examples


def test_csv_text_cannot_run_as_a_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =1", "\tx", "+393331234567", "-12", "007", "it's"]
    write_table(pd.DataFrame({"user_id": texts, "lat": -1.5}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype={"user_id": str})
    assert written["user_id"].tolist() == ["'" + text for text in texts[:6]] + texts[6:]
    assert written["lat"].eq(-1.5).all()


def test_geojson_has_a_point_for_each_answer(tmp_path):
    table = pd.DataFrame({"name": ['a"b', "none"], "time": START, "lat": [45.5, None], "lon": [10.25, None]})
    write_table(table, tmp_path / "out.geojson")
    first, second = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert first["geometry"] == {"type": "Point", "coordinates": [10.25, 45.5]}
    assert first["properties"] == {"name": 'a"b', "time": "2024-01-10T00:00:00Z", "lat": 45.5, "lon": 10.25}
    assert second["geometry"] is None


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    example, names = page.split("```python\n")[1].split("```")[0], {}
    monkeypatch.chdir(tmp_path)
    exec(example, names)
    assert set(names["predictions"]["user_id"]) == set(names["events"]["user_id"].dropna())


@pytest.mark.parametrize("first", ["import mobility_core.forecast.crowds", "import mobility_core.api", "pass"])
def test_the_function_forecast_is_not_hidden_by_the_package_of_that_name(first):
    script = (
        f"{first}\nimport mobility_core as mc\nfrom mobility_core.forecast import crowds\nassert callable(mc.forecast)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

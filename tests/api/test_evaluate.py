"""Saved models, judged on new records."""

import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import mobility_core as mc
from tests.toys import events, north, walkers

WEEK = pd.Timedelta(days=7)
ONLY_WITH_TRAINING_ROWS = ("accuracy_validation", "move_counts", "popular_unvisited")


def later(frame):
    return frame.assign(timestamp=frame["timestamp"] + WEEK)


def backwards(users):
    """Walkers who go round the ring the other way."""
    return events(*((f"b{user}", step + 0.5, 10 * (-step % 5), "NL") for user in range(users) for step in range(8)))


NEW = later(pd.concat([walkers(75, prefix="n"), backwards(25)]))  # 8 steps each. `gmm` knows three in four


@pytest.fixture(scope="module")
def folder(gmm, tmp_path_factory):
    return gmm.save(tmp_path_factory.mktemp("saved") / "gmm").folder


def test_every_example_of_the_new_records_counts(folder):
    table = mc.evaluate([mc.load(folder)], NEW)
    figures = table.loc["gmm"]
    assert [figures["examples"], figures["examples_all_steps"]] == [100 * 6, 100 * 7]
    assert [figures["accuracy"], figures["accuracy_all_steps"], figures["next_place"]] == [0.75] * 3
    assert figures["accuracy_low"] < 0.75 < figures["accuracy_high"]
    assert table.attrs["notes"] == []


def test_the_figures_have_the_names_of_the_ordinary_ones(gmm):
    ordinary = mc.evaluate(gmm)
    on_new = mc.evaluate(gmm, NEW)
    assert list(on_new) == [name for name in ordinary if not any(part in name for part in ONLY_WITH_TRAINING_ROWS)]
    assert set(on_new.attrs) == {*ordinary.attrs, "notes"}
    assert set(ordinary.attrs["strata"]["dimension"]) - set(on_new.attrs["strata"]["dimension"]) == {"window"}


def test_models_and_records_may_come_in_any_form(folder, tmp_path):
    expected = mc.evaluate(folder, NEW)
    shutil.copytree(folder, tmp_path / "downloaded" / "artifacts" / "bundle")
    files = [str(tmp_path / "first.parquet"), str(tmp_path / "second.csv")]
    NEW[:400].to_parquet(files[0])
    NEW[400:].to_csv(files[1])
    pd.testing.assert_frame_equal(mc.evaluate(str(tmp_path / "downloaded"), files), expected)
    renamed = pl.from_pandas(NEW).rename({"user_id": "sim"})
    pd.testing.assert_frame_equal(mc.evaluate(folder, renamed, input={"columns": {"user": "sim"}}), expected)
    prepared = mc.evaluate(folder, mc.prepare(NEW, window=2))
    assert prepared.loc["gmm", ["accuracy", "examples"]].tolist() == [0.75, 600]


def test_gains_are_over_the_baseline_that_is_best_on_the_records(data, folder):
    table = mc.evaluate([mc.train("stay", data), folder, mc.train("vgmm", data)], NEW)
    assert table["gain"].to_dict() == {"stay": -0.75, "gmm": 0, "vgmm": 0}


def test_a_few_records_are_enough_in_the_models_own_locations(folder):
    assert mc.evaluate(folder, later(walkers(1, steps=3))).loc["gmm", ["accuracy", "examples"]].tolist() == [1, 1]


def test_visitors_who_stay_put_or_stay_long_count_as_they_do_in_serving(folder):
    still = later(events(*((f"s{user}", step + 0.5, 0, "NL") for user in range(20) for step in range(8))))
    assert mc.evaluate(folder, still).loc["gmm", ["accuracy", "examples"]].tolist() == [0, 20 * 6]
    visit = later(walkers(1))
    long_stay = pd.concat(visit.assign(timestamp=visit["timestamp"] + pd.Timedelta(days=5 * n)) for n in range(4))
    assert mc.evaluate(folder, long_stay).loc["gmm", "examples"] == 4 * 6


def test_too_few_parties_give_no_intervals(folder):
    table = mc.evaluate(folder, later(walkers(1)))
    assert table.loc["gmm", "accuracy"] == 1
    assert table.filter(regex="_(low|high)$").isna().all(axis=None)


def test_a_fitted_model_shows_itself_briefly_and_needs_prepared_data(gmm):
    assert repr(gmm) == "<Fitted gmm, on 5 locations>"
    assert repr(gmm.data) == "<Data of 2,400 events, on 5 locations>"
    with pytest.raises(mc.SettingsError, match="a result of `prepare`, and not a DataFrame"):
        mc.train("gmm", NEW)


def test_models_with_other_locations_are_compared_on_the_same_examples_in_any_order(folder):
    """The other model has each place twice, 3 km apart, and numbers them otherwise. Its halves add up."""
    west = walkers(150).assign(lon=9.98)
    east = walkers(200, prefix="e")[::-1].assign(lon=10.02)
    finer = mc.train("gmm", mc.prepare(pd.concat([east, west]), window=3))
    assert finer.saved.domain.size == 10
    table = mc.evaluate([finer, folder], NEW)
    assert table["examples"].tolist() == [100 * 5] * 2
    assert table["accuracy"].tolist() == [0.75] * 2
    assert "different locations" in table.attrs["notes"][0]
    assert mc.evaluate([folder, finer], NEW)["mrr"].tolist() == table["mrr"].tolist()[::-1]


def test_the_user_is_told_of_records_from_the_period_that_a_model_learned_from(folder, caplog):
    early = walkers(40).assign(timestamp=lambda frame: frame["timestamp"] + pd.Timedelta(hours=5))
    [note] = mc.evaluate(folder, early).attrs["notes"]
    assert "overlap the period that gmm learned from, from 2024-01-10 06:00 to 2024-01-10 09:00" in note
    assert note in caplog.text
    just_after = walkers(40).assign(timestamp=lambda frame: frame["timestamp"] + pd.Timedelta(hours=8))
    assert mc.evaluate(folder, just_after).attrs["notes"] == []


def test_the_user_is_told_what_is_left_out(folder):
    abroad = later(walkers(50, prefix="far")).assign(lon=14.0)
    at_cells = later(walkers(50, prefix="c")).assign(cell_id=lambda frame: frame["lat"].astype(str))
    new_cells = at_cells[["cell_id", "lat", "lon"]].drop_duplicates()
    records = [NEW, abroad, at_cells.drop(columns=["lat", "lon"])]
    table = mc.evaluate(folder, records)
    rejected, unlocated = table.attrs["notes"]
    assert rejected.startswith("25% of the rows cannot be used, and are left out. Rejected rows: 400 unknown_cell.")
    assert unlocated.startswith("33% of the visitors' events are at none of the locations")
    assert table.loc["gmm", "examples"] == 600
    assert mc.evaluate(folder, records, new_cells).loc["gmm", "examples"] == 900


def test_what_cannot_be_evaluated_is_refused_with_the_remedy(gmm, folder):
    in_two_hours = mc.train("gmm", mc.prepare(walkers(300), window=2, discretize={"step_minutes": 120}))
    for arguments, error, message in [
        ([folder], mc.SettingsError, r"no test examples.*evaluate\(models, events\)"),
        ([[gmm, in_two_hours]], mc.SettingsError, "or give new records"),
        ([[], NEW], mc.SettingsError, "one model or more"),
        ([object(), NEW], mc.SettingsError, "is not a model"),
        (["models:/next-location@champion", NEW], mc.SettingsError, "mlflow.pyfunc.load_model"),
        ([gmm, None, NEW], mc.SettingsError, "go with raw events"),
        ([[gmm, in_two_hours], NEW], mc.SettingsError, "steps of 120 minutes"),
        ([gmm, NEW[:0]], mc.DataError, "No row"),
        ([gmm, NEW.assign(lon=14.0)], mc.DataError, "No event is within 2 km"),
        ([gmm, walkers(9, steps=2)], mc.DataError, "no example to test on"),
        ([gmm, walkers(9, steps=1)], mc.DataError, "no example to test on"),
        ([{"mine": gmm}], mc.SettingsError, "as a list"),
    ]:
        with pytest.raises(error, match=message):
            mc.evaluate(*arguments)


@pytest.fixture(scope="module")
def translators():
    data = mc.prepare(walkers(400), window=2, translation={"pairs": [("NL", "DE")], "horizon": 2})
    return [mc.train("stay", data), mc.train("hmm", data, ("NL", "DE"))]


def test_the_pair_may_stand_in_second_place_even_beside_folders_of_those_names(translators, tmp_path, monkeypatch):
    expected = mc.evaluate(translators, pair=("NL", "DE"))
    pd.testing.assert_frame_equal(mc.evaluate(translators, ["nl", "DEU"]), expected)
    monkeypatch.chdir(tmp_path)
    for group in ("NL", "DE"):
        Path(group).mkdir()
    pd.testing.assert_frame_equal(mc.evaluate(translators, ("NL", "DE")), expected)


def test_translators_are_judged_on_all_the_pairs_of_new_records(translators, tmp_path):
    saved = [model.save(tmp_path / model.saved.name) for model in translators]
    table = mc.evaluate(saved, later(walkers(100, prefix="n")))  # the pair is that of `hmm`
    assert table["accuracy"].to_dict() == {"stay": 0, "hmm": 1}
    assert table["gain"].to_dict() == {"stay": -1, "hmm": 0}
    assert table["examples"].tolist() == [50 * 6] * 2
    with pytest.raises(mc.SettingsError, match="not a model of the pair"):
        mc.evaluate(saved, NEW, pair=("DE", "NL"))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The folder of the bundles that release 0.1.0 wrote."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", folder)
    return folder


def test_bundles_of_format_1_are_evaluated_with_a_note_on_their_unknown_period(released):
    table = mc.evaluate([released / name for name in ("gmm", "stay", "journey")], later(walkers(40)))
    assert table.loc[["gmm", "stay"], "accuracy"].tolist() == [1, 0]
    assert table.loc["journey", "examples"] == 40 * 6
    assert "does not tell whether it learned from these days" in table.attrs["notes"][0]
    assert "overlap" in mc.evaluate(released / "gmm", walkers(40)).attrs["notes"][0]


@pytest.mark.parametrize("name", ["lstm", "encdec", "journey"])
def test_every_network_of_format_1_gives_its_embeddings(released, name):
    table = mc.embeddings(released / name)
    assert sorted(table["lat"]) == pytest.approx([north(km) for km in (0, 10, 20, 30, 40)])
    assert table["name"].is_unique
    assert len(table.filter(like="dim_").drop_duplicates()) == 5


def test_embeddings_are_the_networks_weights_beside_the_locations_of_its_answers(data, tmp_path):
    lstm = mc.train("lstm", data, max_epochs=0.05, units=4, embedding=3, layers=1)
    table = mc.embeddings(lstm)
    assert list(table) == ["location", "name", "lat", "lon", "dim_0", "dim_1", "dim_2"]
    [weights] = lstm.saved.model.embedding.get_weights()
    assert table.filter(like="dim_").to_numpy().tolist() == weights.tolist()
    pd.testing.assert_frame_equal(mc.embeddings(lstm.save(tmp_path / "lstm")), table)
    assert len(mc.score(lstm, walkers(1), top=5).merge(table, on=["location", "name", "lat", "lon"])) == 5


@pytest.mark.parametrize("name", ["gmm", "vgmm"])
def test_a_model_with_no_embeddings_says_so(data, name):
    with pytest.raises(mc.SettingsError, match=f"{name} learns no vectors"):
        mc.embeddings(mc.train(name, data))

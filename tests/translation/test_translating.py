import json
from types import SimpleNamespace

import pandas as pd
import pytest

from mobility_core.errors import SettingsError
from mobility_core.models.paired import train_translator
from mobility_core.models.store import train_predictor
from mobility_core.packing import write_bundle
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.scoring.reading import Records
from mobility_core.scoring.translations import translate
from mobility_core.settings import Settings
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from tests.toys import KEEP_ALL, START, events, north
from tests.translation.worlds import linked, users_of

EVENTS = events(
    *(("dutch", hour, km, "NL") for hour, km in [(0, 20), (1, 0), (2, 0), (3, 0), (5, 10)]),
    *(("brief", hour, 0, "NL") for hour in (0, 1, 3)),
    *(("pioneer", hour, 30, "NL") for hour in range(3)),
    *(("abroad", hour, km, "NL") for hour, km in enumerate((0, 0, 0, 200))),
    *(("korean", hour, km, "KR") for hour, km in enumerate((0, 30, 40))),
    *(("swiss", hour, 10, "CH") for hour in range(3)),
    *(("french", hour, 0, "FR") for hour in range(3)),
    *(("nameless", hour, 0) for hour in range(3)),
)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """`nl` (hmm, of 4 locations) and `kr` (cp, of 5) translate into DE, who go 0, 1, 2. The others have no pair."""
    folder, settings = tmp_path_factory.mktemp("bundles"), Settings.parse(KEEP_ALL | {"translation": {"horizon": 2}})
    read_records([Snapshot("cells", [EVENTS])], folder / "records", settings.input, settings.clean)
    paths = {"NL": [0, 0, 0], "KR": [0, 0, 0], "CH": [0, 0, 0], "DE": [0, 1, 2]}
    trips = [
        (users_of(split)[4 * hour + number], group, hour, path)
        for split in (TRAIN, VALIDATION, TEST)
        for hour in range(5)  # a bundle holds only what five users did
        for number, (group, path) in enumerate(paths.items())
    ]
    made = {}
    for key, name, source, size in [
        ("nl", "hmm", "NL", 4),
        ("kr", "cp", "KR", 5),
        ("stay", "stay", None, 4),
        ("gmm", "gmm", None, 4),
    ]:
        pair = source and (source, "DE")
        dataset, links = linked(folder / key, trips, size, horizon=2, pairs=[pair] if pair else [])
        model = dataset.folder / "model"
        saved = (
            train_translator(name, dataset, links, pair, None, model)
            if pair
            else train_predictor(name, dataset, None, model)
        )
        cells = folder / "records" / "cells.parquet"
        made[key] = write_bundle(dataset.folder / "bundle", saved, dataset, cells, settings, pair)
    return SimpleNamespace(**made)


def run(bundle, tmp_path, **options):
    """The rows, and for each user the locations or else the status."""
    outcome = translate(bundle, Records([EVENTS]), tmp_path / "out.parquet", "DE", **options)
    rows = pd.read_parquet(tmp_path / "out.parquet")
    answers = {
        user: own["location"].tolist() if (own["status"] == "ok").all() else own["status"].item()
        for user, own in rows.groupby("user_id")
    }
    assert outcome.users == rows.drop_duplicates("user_id")["status"].value_counts().to_dict()
    return rows.set_index("user_id"), answers


def test_every_user_gets_a_translation_or_a_status(bundles, tmp_path):
    rows, answers = run(bundles.nl, tmp_path)
    assert answers == {
        "dutch": [1, 2],
        "brief": "no_whole_window",
        "pioneer": "unknown_start",
        "abroad": "outside_area",
        "korean": "other_group",
        "swiss": "other_group",
        "french": "other_group",
        "nameless": "no_group",
    }
    assert rows.loc["dutch", "time"].tolist() == [START + pd.Timedelta(hours=hour) for hour in (2, 3)]
    assert list(rows) == [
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


def test_each_user_is_served_by_the_bundle_of_their_group(bundles, tmp_path):
    rows, answers = run({None: bundles.stay, "NL": bundles.nl, "KR": bundles.kr}, tmp_path)
    assert answers == {
        "dutch": [1, 2],
        "brief": "no_whole_window",
        "pioneer": "unknown_start",
        "abroad": "outside_area",
        "korean": [3, 4],
        "swiss": [1, 1],
        "french": "unknown_group",
        "nameless": "no_group",
    }
    assert rows.loc[["dutch", "korean", "swiss"], "model"].unique().tolist() == ["hmm", "cp", "stay"]


def read_output(file):
    if file.suffix == ".geojson":
        return pd.DataFrame([feature["properties"] for feature in json.loads(file.read_text())["features"]])
    return pd.read_csv(file) if file.suffix == ".csv" else pd.read_parquet(file)


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".geojson"])
def test_each_source_trace_can_stand_beside_its_translation(bundles, tmp_path, ending):
    out = tmp_path / f"out{ending}"
    roaming = events(("roamer", 0, 0, "CH"), ("roamer", 1, 30, "CH"), ("roamer", 2, 10, "CH"))
    translate({None: bundles.stay, "NL": bundles.nl}, Records([EVENTS, roaming]), out, "DE", with_source=True)
    rows = read_output(out).set_index("user_id")
    roamer = rows.loc["roamer"]
    assert roamer["window_step"].tolist() == [0, 1, 2]
    assert roamer["source_location"].tolist() == [0, 3, 1]
    assert roamer["location"].tolist() == [0, 0, 0]
    assert roamer["source_lat"].tolist() == pytest.approx([north(0), north(30), north(10)])
    assert roamer["source_name"].tolist() == [bundles.nl.location_names[location] for location in (0, 3, 1)]
    assert pd.to_datetime(roamer["time"]).tolist() == [START + pd.Timedelta(hours=hour) for hour in range(3)]
    assert rows.loc["dutch", ["source_location", "location"]].to_numpy().tolist() == [[0, 0], [0, 1], [0, 2]]
    assert rows.loc["brief", ["window_step", "source_location", "source_name"]].isna().all()


def test_the_sources_change_no_translation(bundles, tmp_path):
    plain, _ = run(bundles.nl, tmp_path)
    beside, _ = run(bundles.nl, tmp_path, with_source=True)
    pd.testing.assert_frame_equal(beside.loc[beside["window_step"] != 0, plain.columns], plain)


def test_from_group_names_the_group_of_every_user(bundles, tmp_path):
    answers = run({"NL": bundles.nl, "KR": bundles.kr, None: bundles.stay}, tmp_path, from_group="NL")[1]
    assert answers["nameless"] == answers["french"] == answers["dutch"] == [1, 2]


def test_the_horizon_can_differ_from_that_of_the_bundle(bundles, tmp_path):
    assert run(bundles.nl, tmp_path, horizon=1)[1]["brief"] == [1]
    assert run(bundles.nl, tmp_path, horizon=9)[1]["dutch"] == "no_whole_window"


@pytest.mark.parametrize(
    ("name", "to_group", "from_group", "message"),
    [
        ("nl", "KR", None, "only NL into DE"),
        ("nl", "DE", "KR", "only NL into DE"),
        ("stay", "XX", None, "no group 'XX'.*CH, DE, KR, NL"),
        ("stay", "DE", "XX", "no group 'XX'"),
        ("gmm", "DE", None, "translates nothing"),
    ],
)
def test_a_bundle_refuses_what_it_cannot_translate(bundles, tmp_path, name, to_group, from_group, message):
    with pytest.raises(SettingsError, match=message):
        translate(getattr(bundles, name), Records([EVENTS]), tmp_path / "out.csv", to_group, from_group)
    assert not (tmp_path / "out.csv").exists()


def test_records_of_which_none_can_be_placed_still_get_a_status(bundles, tmp_path):
    records = Records([events(("abroad", 0, 900, "NL"))])
    outcome = translate({"KR": bundles.kr, "NL": bundles.nl}, records, tmp_path / "out.csv", "DE")
    assert outcome.users == {"outside_area": 1}

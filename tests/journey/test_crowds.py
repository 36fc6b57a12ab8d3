"""Crowd forecasts for a town where the answer is known: every hour 10 visitors arrive at one place, walk to the next
each hour, and leave after the fourth."""

import json

import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.forecast.backtest import backtest
from mobility_core.forecast.crowds import forecast
from mobility_core.packing import write_bundle
from mobility_core.scoring.reading import Records
from tests.toys import START, events, north

NOW = 71  # the last hour of `town(72)`


def town(hours, each=10, first=0, groups=("NL",) * 7 + ("DE",) * 3, prefix="u"):
    return events(
        *(
            (f"{prefix}{arrival}-{number}", arrival + place + 0.5, 10 * place, groups[number % len(groups)])
            for arrival in range(first - 3, hours)
            for number in range(each)
            for place in range(4)
            if first <= arrival + place < hours
        )
    )


def box(name, south_km, north_km, **properties):
    ring = [[9, north(south_km)], [11, north(south_km)], [11, north(north_km)], [9, north(north_km)]]
    shape = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    return {"type": "Feature", "properties": {"name": name, **properties}, "geometry": shape}


@pytest.fixture(scope="module")
def data():
    return mc.prepare(town(24 * 8), window=1, visitors={"exclude_groups": ["IT"]})


@pytest.fixture(scope="module")
def bundle(data, tmp_path_factory):
    saved, cells = mc.train("gmm", data).saved, data.folder / "records" / "cells.parquet"
    return write_bundle(tmp_path_factory.mktemp("crowds") / "bundle", saved, data.dataset, cells, data.settings)


@pytest.fixture
def run(bundle, tmp_path):
    def run(frame, zones=None, min_count=0, **options):
        if zones is not None:
            options["zones"] = tmp_path / "zones.geojson"
            options["zones"].write_text(json.dumps({"type": "FeatureCollection", "features": zones}))
        outcome = forecast(bundle, Records([frame]), tmp_path / "out.parquet", min_count=min_count, **options)
        table = pd.read_parquet(tmp_path / "out.parquet")
        table.attrs["users"] = outcome.users
        return table

    return run


@pytest.mark.parametrize(("each", "first"), [(10, 0), (40, 0), (40, 63)])
def test_arrivals_make_up_for_departures_at_the_level_of_the_input(run, each, first):
    table = run(town(72, each, first), horizon=2)
    assert table.columns.tolist() == ["time", "location", "lat", "lon", "devices", "name", "local_time"]
    assert table["time"].unique().tolist() == [START + pd.Timedelta(hours=NOW + ahead) for ahead in (1, 2)]
    assert table["devices"].to_numpy() == pytest.approx(each, rel=0.25 if first else 0.15)


def test_a_wave_of_visitors_moves_on(run):
    coach = events(*((f"coach{number}", NOW + 0.5, 0, "NL") for number in range(100)))
    table = run(pd.concat([town(72), coach]), horizon=2)
    assert table.loc[table["devices"] > 90, "lat"].tolist() == pytest.approx([north(10), north(20)])


def test_records_that_stop_in_mid_step_lose_no_devices(run):
    frame = town(72, 40)
    frame["timestamp"] += pd.to_timedelta(np.random.default_rng(0).uniform(-29, 29, len(frame)), unit="min")
    table = run(frame[frame["timestamp"] < START + pd.Timedelta(hours=NOW + 0.25)])
    assert table["time"].unique().tolist() == [START + pd.Timedelta(hours=NOW + 1)]
    assert table["devices"].to_numpy() == pytest.approx(40, rel=0.2)


def test_small_figures_are_pooled_by_default(run):
    table = run(town(72), min_count=None)
    assert table["name"].tolist() == ["(others)"]
    assert table[["location", "lat", "lon"]].isna().all(axis=None)
    assert table["devices"].sum() == pytest.approx(run(town(72))["devices"].sum(), abs=0.05)


def test_a_small_group_is_pooled_over_the_places_and_then_with_other_groups(run):
    table = run(town(72, 40), by_group=True, min_count=None)  # 28 Dutch and 12 Germans at each of four places
    assert table["group"].tolist() == ["NL"] * 4 + ["DE"]
    assert table["devices"].tolist() == pytest.approx([28] * 4 + [48], rel=0.15)
    assert table["devices"].sum() == pytest.approx(run(town(72, 40))["devices"].sum(), abs=0.05)

    table = run(town(72), by_group=True, min_count=35)  # 28 and 12 in all
    assert table[["name", "group"]].to_numpy().tolist() == [["(others)", "(others)"]]
    assert table["devices"].tolist() == pytest.approx([40], rel=0.15)


def test_a_withheld_zone_joins_the_devices_in_no_zone(run):
    table = run(town(72), [box("Porto", -5, 5), box("Colle", 5, 25)], min_count=16)
    assert dict(zip(table["zone"], table["devices"], strict=True)) == pytest.approx(
        {"Colle": 20, "(others)": 20}, rel=0.1
    )


def test_withheld_flows_are_pooled(run, tmp_path):
    run(town(72), min_count=16, flows=tmp_path / "flows.csv")
    (flow,) = pd.read_csv(tmp_path / "flows.csv").to_dict("records")
    assert flow["origin_name"] == flow["destination_name"] == "(others)"
    assert flow["devices"] == pytest.approx(30, rel=0.1)


def test_excluded_groups_are_not_counted(run):
    table = run(pd.concat([town(72), town(72, groups=["IT"], prefix="local")]))
    assert table["devices"].tolist() == run(town(72))["devices"].tolist()
    assert table.attrs["users"] == {"ok": 280, "not_seen_lately": 470, "excluded_group": 750}


def test_overlapping_zones_cannot_be_subtracted_to_reveal_a_small_figure(run):
    zones = [box("all", -5, 35), box("most", -5, 25)]
    assert run(town(72), zones)["devices"].tolist() == pytest.approx([40, 30], rel=0.1)
    table = run(town(72), zones, min_count=16)
    assert table["zone"].tolist() == ["all", "most"]
    assert table["devices"][0] == table["devices"][1] == pytest.approx(30, rel=0.1)


def test_a_location_on_a_border_counts_once(run, bundle):
    zones = [box("south", -5, 10), box("north", 10, 35)]
    border = min(bundle.saved.domain.lat, key=lambda lat: abs(lat - north(10)))
    for ring, corners in zip((zone["geometry"]["coordinates"][0] for zone in zones), ((2, 3), (0, 1, 4)), strict=True):
        for corner in corners:
            ring[corner] = [ring[corner][0], border]
    assert run(town(72), zones)["devices"].tolist() == pytest.approx([20, 20], rel=0.1)


def test_devices_in_no_zone_have_a_row_under_the_same_limit(run):
    table = run(town(72, 40), [box("Porto", -5, 5)], min_count=16)
    assert table["zone"].tolist() == ["Porto", "(others)"]
    assert table["devices"].tolist() == pytest.approx([40, 120], rel=0.15)
    assert table["devices"].sum() == pytest.approx(run(town(72, 40))["devices"].sum(), abs=0.05)
    assert table["lat"].isna().tolist() == [False, True]
    assert run(town(72), [box("most", -5, 25)], min_count=16)["zone"].tolist() == ["most"]


def test_two_towns_with_one_name_have_a_row_each(run):
    zones = [box("Borgovecchio", -5, 5, id="001"), box("Borgovecchio", 25, 35, id="002")]
    table = run(town(72, 40), zones)
    assert table["zone"].tolist() == ["Borgovecchio (001)", "Borgovecchio (002)", "(others)"]
    assert table["devices"].tolist() == pytest.approx([40, 40, 80], rel=0.15)


def test_the_zone_name_picks_the_label(run):
    zones = [box("Porto", -5, 5, number=2), box("Colle", 5, 35, number=1)]
    table = run(town(72, 40), zones, zone_name="number")
    assert dict(zip(table["zone"], table["devices"], strict=True)) == pytest.approx({"2": 40, "1": 120}, rel=0.15)
    with pytest.raises(mc.SettingsError, match="without zones"):
        run(town(2), zone_name="number")


def test_in_geojson_what_lies_in_no_zone_has_a_null_geometry(bundle, tmp_path):
    zones, out, flows = (tmp_path / f"{name}.geojson" for name in ("zones", "out", "flows"))
    zones.write_text(json.dumps(box("south", -5, 15)))
    forecast(bundle, Records([town(72, 20)]), out, zones=zones, flows=flows)

    south, others = json.loads(out.read_text(), parse_constant=pytest.fail)["features"]
    assert south["geometry"]["type"] == "Polygon"
    assert others["geometry"] is others["properties"]["lat"] is None
    features = json.loads(flows.read_text(), parse_constant=pytest.fail)["features"]
    is_drawn = {(f["properties"]["origin"], f["properties"]["destination"]): bool(f["geometry"]) for f in features}
    assert is_drawn == {("south", "south"): True, ("south", "(others)"): False, ("(others)", "(others)"): False}


def test_flows_between_zones(run, tmp_path):
    run(town(72, 20), [box("=south", -5, 15), box("north", 15, 35)], min_count=16, flows=tmp_path / "flows.geojson")
    features = json.loads((tmp_path / "flows.geojson").read_text())["features"]
    assert {feature["geometry"]["type"] for feature in features} == {"LineString"}
    rows = [feature["properties"] for feature in features]
    assert {(row["origin"], row["destination"]): row["devices"] for row in rows} == pytest.approx(
        {("=south", "=south"): 20, ("=south", "north"): 20, ("north", "north"): 20}, rel=0.1
    )


@pytest.mark.parametrize("min_count", [5, 1000])
def test_flows_between_locations(run, bundle, tmp_path, min_count):
    run(town(72), min_count=min_count, flows=tmp_path / "flows.csv", by_group=True)
    flows = pd.read_csv(tmp_path / "flows.csv")
    assert (flows["destination_lat"] - flows["origin_lat"]).tolist() == pytest.approx(
        [north(10) - north(0)] * (3 if min_count == 5 else 0)
    )
    for end in ("origin", "destination"):
        assert flows[f"{end}_name"].tolist() == [bundle.location_names[location] for location in flows[end]]


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ([box("sea", 500, 600)], "longitude, latitude"),
        ([{"type": "Feature", "geometry": {"type": "Point", "coordinates": [10, 45]}}], "not a polygon"),
        ([{"type": "Feature", "geometry": None}], "no features with a shape"),
        ([], "no features"),
    ],
)
def test_unusable_zones_are_refused(run, zones, message):
    with pytest.raises(mc.DataError, match=message):
        run(town(2), zones)


def test_input_far_from_every_location_forecasts_nobody(run):
    table = run(events(("far", 0, 900, "NL")))
    assert table["devices"].tolist() == [0] * 4
    assert table.attrs["users"] == {"outside_area": 1}


def test_the_back_test_scores_the_naive_forecasts_exactly(tmp_path):
    rush = [town(24 * 9), town(24 * 9, 6, prefix="odd")]
    rush[1] = rush[1][rush[1]["user_id"].str.extract(r"odd(-?\d+)")[0].astype(int) % 2 == 1]
    result = backtest(
        mc.prepare(pd.concat(rush), window=1, folder=tmp_path / "data").dataset, None, tmp_path, 16, "gmm"
    )
    # Each location has 10 and 16 devices by turns, and the same every day.
    assert [row["as_now"] for row in result["rows"]] == [6, 0, 6, 0, 6, 0]
    assert [row["as_yesterday"] for row in result["rows"]] == [0] * 6
    assert result["rows"][0]["model"] < 1.5
    assert pd.Timestamp(result["first_origin"]) + pd.Timedelta(hours=1) >= pd.Timestamp(result["trained_before"])
    json.dumps(result, allow_nan=False)


def test_the_back_test_refuses_too_few_days(tmp_path):
    with pytest.raises(mc.DataError, match="too few to back-test"):
        backtest(mc.prepare(town(30), window=1, folder=tmp_path / "data").dataset, None, tmp_path, 16, "gmm")

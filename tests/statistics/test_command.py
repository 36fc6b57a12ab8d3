"""`mobility stats` and the stage `statistics`, in a real workspace."""

import json

import pandas as pd

from tests.statistics.test_publishing import write_zones
from tests.workspaces import MARK, run

TEXT = {"location": str}


def test_the_command_and_the_stage_agree_and_use_the_workspaces_locations(workspace):
    said = run(workspace, "mobility", "stats", "--by-group", "--out", "days.csv", "--flows", "flows.geojson")
    assert "It counts devices" in said
    days = pd.read_csv(workspace / "days.csv", dtype=TEXT)
    pd.testing.assert_frame_equal(days, pd.read_csv(workspace / "reports/statistics/daily.csv", dtype=TEXT))
    assert list(days)[:9] == [
        *["date", "location", "name", "group"],
        *["visitors", "overnight_visitors", "nights", "same_day_visits", "unit"],
    ]
    named = days.dropna(subset="lat")
    locations = pd.read_parquet(workspace / "data/locations.parquet")
    assert named["name"].tolist() == locations.loc[named["location"].astype(int), "name"].tolist() != []
    features = json.loads((workspace / "flows.geojson").read_text())["features"]
    assert {feature["geometry"]["type"] for feature in features if feature["geometry"]} == {"LineString", "Point"}
    assert MARK not in said + (workspace / "flows.geojson").read_text()


def test_files_and_zones_need_no_pipeline_run(built, tmp_path):
    export = built / "export"
    run(tmp_path, "mobility", "init", "w", "--events", export / "events.csv", "--cells", export / "cells.csv")
    zones = write_zones(tmp_path / "zones.geojson", north=(0, 200))
    options = ["--zones", zones, "--by", "month", "--out", "months.geojson"]
    assert "Run `dvc repro validate`" in run(tmp_path / "w", "mobility", "stats", *options, status=2)
    run(tmp_path / "w", "mobility", "stats", export / "events.csv", "--cells", export / "cells.csv", *options)
    features = json.loads((tmp_path / "w" / "months.geojson").read_text())["features"]
    shapes = {feature["properties"]["zone"]: feature["geometry"] for feature in features}
    assert set(shapes) == {"(all)", "north", "(others)"}
    assert shapes["north"]["type"] == "Polygon"


def test_the_stage_follows_the_file_of_zones(workspace):
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace("zones: null", "zones: zones.geojson"))
    for name in ("north", "renamed"):
        write_zones(workspace / "zones.geojson", **{name: (0, 200)})
        run(workspace, "dvc", "repro", "statistics")
        assert name in set(pd.read_csv(workspace / "reports/statistics/monthly.csv")["zone"])


def test_an_output_never_overwrites_an_input_or_the_other_output(workspace):
    assert "would overwrite" in run(workspace, "mobility", "stats", "--out", "a.csv", "--flows", "a.csv", status=2)
    assert ".xlsx" in run(workspace, "mobility", "stats", "--out", "a.txt", status=2)

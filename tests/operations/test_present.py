"""A workspace answers from its store: with earlier deliveries as history, and its present cells and exclusions."""

import io
import os
import shutil
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

from flows.orchestration import inbox
from flows.orchestration.inbox_answers import delivery_writers
from flows.registry import scoring
from flows.workspace.paths import Workspace
from mobility_core.records import parsing
from mobility_core.scoring import reading
from tests.toys import START
from tests.workspaces import environment, run, sets

CELLS = "cell_id,lat,lon,name\n" + "".join(f"{cell},{45 + at / 10},9,{cell}\n" for at, cell in enumerate("ABCDE"))
ANSWERS = {"predictions.csv": scoring.score, "forecast.csv": partial(scoring.forecast, horizon=2)}
PYFUNC = """
import mlflow, pandas as pd
mlflow.set_tracking_uri("sqlite:///mlflow/store/mlflow.db")
model, events = mlflow.pyfunc.load_model("models:/next-location@champion"), pd.read_parquet("today.parquet")
model.predict(events, params={"as_of": "2024-01-13T03:30"}).to_parquet("earlier.parquet")
model.predict(events, params={"next_place": True, "top": 1}).to_parquet("places.parquet")
"""


def visitors(first_hour, hours):
    """300 devices, each seen once an hour at a minute of its own, who move on once a day."""
    rows = [
        (f"u{user}", START + pd.Timedelta(hours=hour, minutes=user % 60), "ABCDE"[(user + hour // 24) % 5], group)
        for user, group in enumerate(["NL", "DE"] * 150)
        for hour in range(first_hour, first_hour + hours)
    ]
    return pd.DataFrame(rows, columns=["user_id", "timestamp", "cell_id", "nationality"]).sort_values("timestamp")


TODAY = visitors(72, 6)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("present")
    visitors(0, 72).to_csv(folder / "events.csv", index=False)
    (folder / "cells.csv").write_text(CELLS)
    small = sets("window=2", "models={gmm: {}}", "pair_models={}")
    run(folder, "mobility", "init", "w", "--events", "events.csv", "--cells", "cells.csv", *small)
    run(folder / "w", "dvc", "repro", "register")
    return folder / "w"


@pytest.fixture
def copy(trained, tmp_path):
    return lambda name="w": shutil.copytree(trained, tmp_path / name)


def deliver(root, *parts, as_of="latest"):
    """Put the parts in the inbox and run it once. Gives the last one's outputs."""
    workspace = Workspace(root)
    folder = inbox.inbox_folder(workspace)
    for part in parts:
        name = f"{len(list(workspace.scores.glob('inbox/*')))}-{len(list(folder.iterdir()))}.csv"
        part.to_csv(folder / name, index=False)
    ready = inbox.find_arrivals(workspace, settle_seconds=0).ready
    with delivery_writers(workspace, ready, ANSWERS, as_of) as writers:
        for delivery in ready:
            inbox.deliver(delivery, writers)
    return {file: (workspace.scores / "inbox" / name / file).read_text() for file in ANSWERS}


def answers(root, *command):
    printed = run(root, "mobility", *command, "--out", "../answers.csv")
    return printed, pd.read_csv(root.parent / "answers.csv")


def test_the_same_rows_give_the_same_answers_however_they_are_delivered(copy):
    whole = deliver(copy("one"), TODAY)
    forecast = pd.read_csv(io.StringIO(whole["forecast.csv"]))
    assert forecast.groupby("local_time")["devices"].sum().to_dict() == pytest.approx(
        {"2024-01-13T07:00:00": 300, "2024-01-13T08:00:00": 300}, rel=0.05
    )
    halves = [TODAY[::2], TODAY[1::2]]
    assert deliver(copy("together"), *halves) == whole

    earlier, last_ten_minutes = TODAY[:-50], TODAY[-50:]
    in_order = copy("in order")
    deliver(in_order, earlier)
    for file in in_order.glob("data/inbox/*.csv"):
        file.unlink()
    assert deliver(in_order, last_ten_minutes) == whole

    reversed_and_overlapping = copy("reversed")
    deliver(reversed_and_overlapping, last_ten_minutes)
    assert deliver(reversed_and_overlapping, TODAY[:-20]) == whole

    printed, own = answers(in_order, "score")
    assert "As of 2024-01-13 06:59:00 CET" in printed
    assert own.to_csv(index=False) == pd.read_csv(io.StringIO(whole["predictions.csv"])).to_csv(index=False)


def test_deliveries_are_read_once_for_all_their_outputs(copy, monkeypatch):
    root = copy()
    calls = []
    open_table, clean = parsing.open_table, reading._clean
    monkeypatch.setattr(parsing, "open_table", lambda *given: calls.append("parse") or open_table(*given))
    monkeypatch.setattr(reading, "_clean", lambda *given: calls.append("clean") or clean(*given))
    deliver(root, TODAY[:100], TODAY[100:])
    assert calls == ["parse", "parse", "clean"]


def test_a_misdated_delivery_can_be_withdrawn(copy):
    root = copy()
    deliver(root, TODAY[:300])
    deliver(root, TODAY[300:600].assign(timestamp=lambda rows: rows["timestamp"] + pd.Timedelta(days=3)))
    assert "As of 2024-01-16" in answers(root, "score")[0]
    _, _, first_listed, _ = run(root, "mobility", "withdraw").splitlines()
    name, rows, *_ = first_listed.split()
    assert rows == "300"
    run(root, "mobility", "withdraw", name, "--yes")
    assert "As of 2024-01-13 01:59:00" in answers(root, "score")[0]


def test_with_last_seen_a_delivery_is_scored_by_itself(copy):
    predictions = deliver(copy(), TODAY[:10], as_of="last-seen")["predictions.csv"]
    assert len(predictions.splitlines()) == 1 + 10 * 3


def test_the_present_cell_table_and_exclusions_apply_to_an_older_champion(copy, tmp_path):
    root = copy()
    run(root, "mobility", "promote", "next-location", "1")
    (tmp_path / "cells.csv").write_text("cell_id,lat,lon\nA,45.4,9\nNEW,45.1,9\n")  # A moves to where E is
    TODAY.to_csv(tmp_path / "today.csv", index=False)
    run(root, "mobility", "add", tmp_path / "today.csv", "--cells", tmp_path / "cells.csv")
    params = root / "params.yaml"
    params.write_text(params.read_text().replace("exclude_groups: []", "exclude_groups: [de]"))
    run(root, "dvc", "repro", "validate")

    new = "user_id,timestamp,cell_id,nationality\n" + "".join(
        f"{user},2024-01-13 09:00,{cell},{group}\n"
        for user, cell, group in (("a", "A", "NL"), ("b", "NEW", "NL"), ("c", "B", "DE"))
    )
    (tmp_path / "new.csv").write_text(new)
    printed, scored = answers(root, "score", tmp_path / "new.csv", "--top", "1")
    assert "next-location/1 (gmm)" in printed
    assert scored[["name", "status"]].fillna("").to_numpy().tolist() == [
        ["E", "ok"],
        ["B", "ok"],
        ["", "excluded_group"],
    ]
    _, forecast = answers(root, "forecast")
    assert forecast["devices"].sum() == pytest.approx(150, rel=0.05)
    assert "A" not in set(forecast["name"])


def test_the_pyfunc_takes_a_moment_and_the_next_place(copy):
    root = copy()
    TODAY.to_parquet(root / "today.parquet")
    run(root, "mobility", "models")  # any command tells a moved store where it is
    run(root, sys.executable, "-c", PYFUNC)
    assert set(pd.read_parquet(root / "earlier.parquet")["local_time"]) == {pd.Timestamp("2024-01-13 04:00")}
    places = pd.read_parquet(root / "places.parquet").set_index("user_id")
    assert places.loc["u0", "name"] == "E"  # on the fourth day, u0 is at D


def test_a_read_only_workspace_scores_to_a_file_elsewhere(copy, tmp_path):
    """Root may write anywhere, so it gives up that right."""
    root = copy()
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_a_user and (not shutil.which("setpriv") or subprocess.run([*as_a_user, "true"]).returncode):
        pytest.skip("root cannot give up its rights here")
    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    try:
        assert subprocess.run([*as_a_user, "touch", root / "x"], env=environment(), capture_output=True).returncode
        assert "300 ok" in run(root, *as_a_user, "mobility", "score", "--out", tmp_path / "next.csv")
    finally:
        subprocess.run(["chmod", "-R", "u+w", root], check=True)
    assert len(pd.read_csv(tmp_path / "next.csv")) == 900

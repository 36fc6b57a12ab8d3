"""A workspace after `dvc repro`, used through the commands."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.workspaces import MARK, report, run, sets


def ran(output):
    return set(re.findall(r"Running stage '(.+?)'", output))


def leaks(folder, *places):
    """The files that hold a marked user id, in plain text or inside Parquet."""
    files = [path for place in places for path in (folder / place).rglob("*") if path.is_file()]
    assert files
    contents = {
        path: pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        for path in files
    }
    return [path for path, content in contents.items() if MARK.encode() in content]


def test_the_outputs_are_as_documented(built):
    folder = built / "work space"
    validation = report(folder, "validation")
    assert validation["rows_read"] == len(pd.read_csv(built / "export" / "events.csv"))
    assert validation["rows_read"] == validation["rows_kept"] + sum(validation["rejected"].values())
    locations = pd.read_parquet(folder / "data/locations.parquet")
    assert list(locations) == ["location", "lat", "lon", "events", "users", "name"]
    columns = ["user", "trip", "time", "location", "group", "split", "party"]
    assert list(pd.read_parquet(folder / "data/sequences")) == columns
    figures = report(folder, "next_location")
    assert {model["examples"] for model in figures.values()} == {report(folder, "discretize")["examples"]["test"]}
    assert list(report(folder, "translation")["NL-DE"]) == ["stay", "marginal", "hmm", "encdec"]
    assert f"{figures['gmm']['accuracy']:.3f}" in run(folder, "mobility", "results")


def test_no_user_id_leaves_the_data_folder(built, workspace):
    assert leaks(workspace, "data/records")
    assert leaks(workspace, "reports", "mlflow") == []
    assert MARK not in (built / "repro.log").read_text()
    run(workspace, "git", "add", "--all")
    assert not [name for name in run(workspace, "git", "ls-files", "data").split() if not name.endswith(".dvc")]
    run(workspace, "git", "grep", "--cached", MARK, status=1)


def test_a_copied_workspace_scores_and_translates_without_the_original(built, tmp_path):
    first = shutil.copytree(built / "work space", tmp_path / "first")
    assert "champion" in run(first, "mobility", "models")
    folder, events = first.rename(tmp_path / "l'été 100% [2]"), built / "export" / "events.csv"
    assert "next-location/3 (lstm)" in run(folder, "mobility", "score", events, "--out", "a.csv", "--model", "lstm")
    scored = pd.read_csv(folder / "a.csv")
    assert set(scored["user_id"]) == set(pd.read_csv(events)["user_id"])
    assert (scored.query("status != 'not_seen_lately'")["status"] == "ok").mean() > 0.9
    run(folder, "mobility", "translate", events, "--to", "DE", "--model", "hmm", "--out", "b.parquet")
    translated = pd.read_parquet(folder / "b.parquet").query("status == 'ok'")
    assert translated.groupby("user_id").size().unique().tolist() == [2]
    assert "gmm, lstm, stay" in run(folder, "mobility", "score", events, "--out", "c.csv", "--model", "x", status=2)
    assert "overwrite" in run(folder, "mobility", "score", "a.csv", "--out", "a.csv", status=2)


def test_mlflow_has_a_run_for_each_model_and_its_pyfunc_brings_its_own_code(built):
    script = f"""
import sys, mlflow, pandas as pd
sys.path = [path for path in sys.path if not __import__("os").path.exists(path + "/mobility_core")]
mlflow.set_tracking_uri("sqlite:///mlflow/store/mlflow.db")
runs = mlflow.search_runs(experiment_names=["next-location"]).set_index("tags.mlflow.runName")
assert sorted(runs.index) == ["gmm", "lstm", "stay"]
assert runs[["metrics.accuracy", "metrics.accuracy_top3", "tags.data_hash", "tags.code_version"]].notna().all(axis=None)
assert runs.loc["lstm", "params.model.units"] == "32" and runs.loc["lstm", "metrics.training/val_loss"] > 0
events = pd.read_csv({str(built / "export" / "events.csv")!r}, nrows=500)
scored = mlflow.pyfunc.load_model("models:/next-location@gmm").predict(events, params={{"top": 2}})
assert scored["rank"].max() == 2 and set(scored["user_id"]) == set(events["user_id"])
assert "artifacts" in sys.modules["mobility_core"].__file__
"""
    run(built / "work space", sys.executable, "-c", script)


def test_an_unchanged_rerun_runs_nothing_and_makes_no_version(workspace):
    before = run(workspace, "mobility", "models")
    assert ran(run(workspace, "dvc", "repro")) <= {"code", "register", "report"}
    assert run(workspace, "mobility", "models") == before


def test_bad_data_stops_the_run_and_the_champion_still_scores(built, workspace):
    events = pd.read_csv(built / "export" / "events.csv", nrows=2000)
    events.assign(timestamp="soon").to_csv(workspace / "week 2.csv", index=False)
    run(workspace, "mobility", "add", "week 2.csv", "--name", "week2")
    output = run(workspace, "dvc", "repro", status=255)
    for part in ("exited with 65", "week2/events/week *.csv", "timestamp", "input.time_format"):
        assert part in output
    assert MARK not in output
    assert leaks(workspace, "reports", "mlflow") == []
    assert (pd.read_parquet(workspace / "data/records/rejected")["reason"] == "bad_time").sum() == 2000
    run(workspace, "mobility", "score", built / "export" / "events.csv", "--out", "out.parquet")


def test_snapshots_overlap_push_pull_and_go_back(built, tmp_path):
    def commit():
        run(folder, "git", "add", "--all")
        run(folder, "git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "Run")
        run(folder, "dvc", "push")

    events, folder = pd.read_csv(built / "export" / "events.csv", nrows=9000), tmp_path / "first"
    events[:6000].to_csv(tmp_path / "a.csv", index=False)
    events[3000:].to_csv(tmp_path / "b.csv", index=False)
    lean = sets("models={gmm: {}}", "pair_models={}")
    run(tmp_path, "mobility", "init", "first", "--events", "a.csv", "--cells", built / "export" / "cells.csv", *lean)
    run(folder, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    run(folder, "dvc", "repro", "validate")
    commit()
    earlier = report(folder, "validation")

    run(folder, "mobility", "add", tmp_path / "b.csv")
    run(folder, "dvc", "repro", "validate")
    commit()
    later = report(folder, "validation")
    assert later["rows_read"] - later["rejected"]["duplicate"] == len(events.drop_duplicates())

    run(tmp_path, "git", "clone", "first", "second")
    clone = tmp_path / "second"
    run(clone, "dvc", "pull", "--allow-missing")
    assert report(clone, "validation") == later
    assert ran(run(clone, "dvc", "repro", "validate")) == {"code", "validate"}  # the store follows from the snapshots
    index = "data/records/index.json"
    assert (clone / index).read_text() == (folder / index).read_text()  # so no later stage reruns
    run(clone, "git", "checkout", "HEAD~1")
    run(clone, "dvc", "pull", "--allow-missing")
    run(clone, "dvc", "repro", "validate")
    assert report(clone, "validation") == earlier
    assert len(list(clone.glob("data/raw/*/"))) == 1


def test_a_run_is_refused_while_another_holds_the_workspace(workspace):
    from flows.workspace.locking import lock_workspace
    from flows.workspace.paths import Workspace

    with lock_workspace(Workspace(workspace)):
        assert "Another run is using this workspace" in run(workspace, "dvc", "repro", status=255)
    assert (workspace / "data/code/validate").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")
def test_a_run_needs_no_network(built, workspace):
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a network namespace")
    watch = workspace / "watch"
    watch.mkdir()
    (watch / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, arguments):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.gethostbyname'):\n"
        f"        print(event, arguments, file=open({str(watch / 'calls')!r}, 'a'))\n"
        "sys.addaudithook(note)\n"
        f"open({str(watch / 'calls')!r}, 'a').close()\n"
    )
    stages = "mobility stage validate && dvc repro --force --single-item train@gmm && mobility stage register"
    (workspace / "mlflow/store/receipt").unlink()
    run(workspace, "unshare", "--net", "sh", "-c", stages, PYTHONPATH=str(watch))
    assert (watch / "calls").read_text() == ""

"""A workspace that a release built opens whole. `make_workspace.py` made the archive. Never write it again: add one.

It has two snapshots, two retrainings, a pinned champion, a stage and comments of the user's own, and an inbox.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from flows.orchestration import inbox
from flows.workspace.fingerprints import stage_code
from flows.workspace.paths import TEMPLATE, Workspace
from mobility_core.source_code import SourceTree
from tests.stored.make_workspace import ANSWERS
from tests.workspaces import report, run

HERE = Path(__file__).parent
LAST_SEEN = ["--as-of", "last-seen"]
PYFUNC = """
import sys, mlflow, pandas as pd
if sys.argv[1] == "installed":
    import mobility_core
mlflow.set_tracking_uri("sqlite:///mlflow/store/mlflow.db")
events = pd.read_csv("../today.csv")
for name, uri in (("champion", "next-location@champion"), ("hmm", "translation-NL-DE@hmm")):
    mlflow.pyfunc.load_model(f"models:/{uri}").predict(events).to_parquet(f"../{name}-{sys.argv[1]}.parquet")
assert ("artifacts" in sys.modules["mobility_core"].__file__) == (sys.argv[1] == "stored")
"""


def unpack(folder):
    shutil.unpack_archive(HERE / "workspace-1.tar.xz", folder, filter="data")
    return folder / "visitors"


def assert_as_released(answers, root, name, ignore=()):
    """Later releases may add columns."""
    expected = pd.read_csv(root.parent / "answers" / f"{name}.csv").drop(columns=list(ignore))
    assert len(expected) > 5
    pd.testing.assert_frame_equal(answers[expected.columns], expected, check_dtype=False, atol=0.011, rtol=0)
    if "probability" in expected:
        pd.testing.assert_series_equal(answers["probability"], expected["probability"], atol=1e-4)


def history(root):
    """The ids of the runs, and the names and numbers of the versions."""
    with closing(sqlite3.connect(root / "mlflow/store/mlflow.db")) as db:
        return {*db.execute("SELECT run_uuid FROM runs"), *db.execute("SELECT name, version FROM model_versions")}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """After `mobility upgrade` and `dvc repro`, in which every call of every stage was noted."""
    folder = tmp_path_factory.mktemp("upgraded")
    root, calls, site = unpack(folder), folder / "calls", folder / "site"
    earlier = history(root)
    run(root, "mobility", "upgrade")
    for each in (calls, site):
        each.mkdir()
    shutil.copy(HERE / "tracing.py", site / "sitecustomize.py")
    (root / "figures.json").unlink()
    run(root, "dvc", "repro", PYTHONPATH=f"{site}:{TEMPLATE}", CALLS=str(calls))
    return SimpleNamespace(root=root, earlier=earlier, calls=calls)


def test_its_registry_lists_as_it_did(released):
    """With a further column, for the format."""
    as_released = (released.parent / "answers" / "models.txt").read_text().splitlines()
    listed = [line.rsplit(maxsplit=1) for line in run(released, "mobility", "models").splitlines()]
    assert [earlier_columns for earlier_columns, _ in listed] == as_released
    assert [last_column for _, last_column in listed[2:]] == ["1"] * 12


@pytest.mark.parametrize("name", ANSWERS)
def test_its_versions_answer_as_they_did_with_no_upgrade(released, name):
    as_released = [] if "forecast" in name else LAST_SEEN
    run(released, "mobility", *ANSWERS[name].split(), "../today.csv", *as_released, "--out", f"../{name}.csv")
    assert_as_released(pd.read_csv(released.parent / f"{name}.csv"), released, name)


@pytest.mark.parametrize("code", ["stored", "installed"])
def test_its_versions_answer_through_mlflow_with_their_own_code_or_with_this(released, code):
    run(released, "mobility", "models")  # any command tells a moved store where it is
    run(released, sys.executable, "-c", PYFUNC, code)
    for name in ("champion", "hmm"):
        answers = pd.read_parquet(released.parent / f"{name}-{code}.parquet")
        answers["time"] = answers["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
        if code == "stored":
            assert_as_released(answers, released, name, ignore=["model"])
        else:  # as of the latest moment, which for those who were seen in its step is what it was
            expected = pd.read_csv(released.parent / "answers" / f"{name}.csv").dropna(subset="time")
            both = answers.merge(expected, on=["user_id", "time", "rank"])
            assert len(both) > 5
            assert both["location_x"].tolist() == both["location_y"].tolist()


def test_its_inbox_remembers_what_was_scored(released):
    def write(records, out):
        out.write_text("new")

    arrivals = inbox.find_arrivals(Workspace(released), settle_seconds=0)
    written = {each.path.name: list(inbox.deliver(each, {"predictions.csv": write})) for each in arrivals.ready}
    assert written["waiting.csv"] == ["predictions.csv"]
    assert not written.get("scored.csv")
    assert "user_id" in (released / "data/scores/inbox/scored.csv/predictions.csv").read_text()


def test_before_an_upgrade_a_run_stops_with_one_line_that_names_the_command(tmp_path):
    root = unpack(tmp_path)
    (error,) = [line for line in run(root, "dvc", "repro", status=255).splitlines() if line.startswith("Error")]
    assert "`mobility upgrade`" in error
    assert run(root, "git", "status", "--porcelain") == ""
    assert (root / "reports/index.html").is_file()


def test_after_an_upgrade_it_retrains_with_its_history_and_its_pin(upgraded):
    root = upgraded.root
    registry = report(root, "registry")["next-location"]
    assert (registry["champion"]["version"], registry["pinned"]) == (2, True)
    assert registry["versions"] == {"gmm": 7, "revisit": 8, "lstm": 9, "journey": 10}
    assert history(root) > upgraded.earlier
    assert len(report(root, "validation")["snapshots"]) == 2
    run(root, "mobility", "score", "../today.csv", *LAST_SEEN, "--out", "../champion.csv")
    assert_as_released(pd.read_csv(root.parent / "champion.csv"), root, "champion")


def test_after_an_upgrade_its_versions_can_be_replaced_and_deleted(upgraded, tmp_path):
    def formats_on_disk():
        return {json.loads(file.read_text())["format"] for file in root.glob("mlflow/**/bundle.json")}

    root = shutil.copytree(upgraded.root, tmp_path / "visitors")
    assert formats_on_disk() == {1, 2}
    said = run(root, "mobility", "retire", "--format", "1", "--yes")
    assert said.endswith("No version of format 1 is left.\n")
    assert formats_on_disk() == {2}
    assert "version 2 (lstm) was retired" in run(root, "mobility", "models", "--history")
    today = upgraded.root.parent / "today.csv"
    assert "next-location/10 (journey)" in run(root, "mobility", "score", today, "--out", "a.csv")


def test_an_upgrade_keeps_the_users_settings_comments_and_stage(upgraded):
    root = upgraded.root
    assert Workspace(root).params.window == 2
    assert "# Agreed with our data protection officer.\nprivacy:" in (root / "params.yaml").read_text()
    assert "# Our own stage, for the monthly report.\n  copy_figures:" in (root / "dvc.yaml").read_text()
    assert "# the board reads this" in (root / "dvc.yaml").read_text()
    assert (root / "figures.json").read_bytes() == (root / "reports/next_location.json").read_bytes()


def test_every_function_that_a_stage_called_is_in_its_fingerprint(upgraded):
    source = SourceTree(TEMPLATE, ["flows", "mobility_core"])
    code = stage_code(Workspace(upgraded.root).params)
    traced = [file for file in upgraded.calls.iterdir() if file.name != "code"]
    assert len(traced) >= 11
    for file in traced:
        reached = source.reached(code[file.name].starting_points)
        covered = {definition.name for definition in reached}
        by_name = {method.name for definition in reached for method in definition.methods.values()}
        calls = {name.partition(".<")[0] for name in file.read_text().splitlines()}  # a nested function is its owner's
        assert len(calls) > 5
        missed = {name for name in calls - covered if name in by_name or name.rpartition(".")[0] not in covered}
        modules = {definition.module.name for definition in reached}  # for a lambda in a constant
        assert missed - modules == set(), file.name

"""`dvc exp run` logs its runs where they last, and leaves the registry as it is."""

import sqlite3
from contextlib import closing

import pandas as pd

from tests.registry.stores import NEXT, Store
from tests.workspaces import report, run, sets

TINY_DEMO = ("simulate.demo.users=400", "window=2", "translation.pairs=[]", "models={gmm: {}}", "pair_models={}")
GIT_USER = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def registry_rows(root):
    with closing(sqlite3.connect(root / "mlflow/store/mlflow.db")) as db:
        tables = ('INSERT INTO "registered_model', 'INSERT INTO "model_version', 'INSERT INTO "logged_model')
        return [row for row in db.iterdump() if row.startswith(tables)]


def experiments_of_runs(root):
    client = Store(root).client
    runs = client.search_runs([client.get_experiment_by_name(NEXT).experiment_id], order_by=["start_time"])
    return [run.data.tags.get("dvc_experiment") for run in runs]


def test_experiments_change_nothing_until_one_is_applied_and_reproduced(tmp_path):
    def dvc(*arguments):
        return run(tmp_path, "dvc", *arguments, **GIT_USER)

    def scored_by():
        return set(pd.read_csv(tmp_path / "data/scores/demo.csv")["model"])

    run(tmp_path, "mobility", "init", ".", "--demo", *sets(*TINY_DEMO))
    dvc("exp", "run", "--queue", "--name", "queued", "-S", "discretize.resolution_km=20")
    dvc("exp", "run", "--run-all")
    assert registry_rows(tmp_path) == []
    assert len(list(tmp_path.glob("mlflow/store/artifacts/*/*/artifacts/report/index.html"))) == 1

    dvc("exp", "apply", "queued")
    assert scored_by() == {"experiment (gmm)"}
    assert "This run is an experiment" in (tmp_path / "reports/index.html").read_text()
    assert "Promoted version 1" in dvc("repro")
    assert scored_by() == {f"{NEXT}/1 (gmm)"}

    before = registry_rows(tmp_path)
    assert len(before) > 10
    dvc("exp", "run", "--temp", "--name", "apart", "-S", "window=3", "register")
    dvc("exp", "run", "--name", "here", "-S", "window=3", "register")
    assert registry_rows(tmp_path) == before
    assert experiments_of_runs(tmp_path) == ["queued", None, "apart", "here"]

    run(tmp_path, "mobility", "stage", "register")
    assert report(tmp_path, "registry")[NEXT]["versions"] == {"gmm": 2}

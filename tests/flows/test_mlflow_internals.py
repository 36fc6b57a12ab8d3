"""What the project assumes of MLflow's database. `test_service.py` opens the saved view in a browser."""

import sqlite3
from contextlib import closing

import pytest

from flows.registry import store
from flows.registry.mlflow_internals import Schema, schema_of
from flows.workspace.paths import Workspace
from tests.workspaces import downgrade_store, run


def test_a_moved_store_keeps_no_path_of_its_earlier_place(built, workspace):
    def rows_with_earlier_path():
        with closing(sqlite3.connect(workspace / "mlflow/store/mlflow.db")) as db:
            return [row for row in db.iterdump() if f"{built.name}/work%20space/mlflow/store" in row]

    assert rows_with_earlier_path()
    store.prepare_store(Workspace(workspace))
    assert rows_with_earlier_path() == []


def test_a_store_of_an_older_mlflow_is_read_as_it_is_until_it_is_upgraded(built, workspace):
    database, events = workspace / "mlflow/store/mlflow.db", built / "export" / "events.csv"
    listing = run(workspace, "mobility", "models")
    downgrade_store(database)
    older = database.read_bytes()
    assert schema_of(database) is Schema.OLDER

    assert "Wrote a.csv" in run(workspace, "mobility", "score", events, "--out", "a.csv")
    refusal = run(workspace, "mobility", "promote", "next-location", "1", status=2)
    assert refusal.splitlines() == [refusal.strip()]
    assert "`mobility upgrade`" in refusal
    assert database.read_bytes() == older

    assert "mlflow/store: migrated" in run(workspace, "mobility", "upgrade")
    assert schema_of(database) is Schema.CURRENT
    assert [schema_of(backup) for backup in workspace.glob(".mobility/backups/*/mlflow.db")] == [Schema.OLDER]
    assert run(workspace, "mobility", "models") == listing


@pytest.mark.parametrize("command", ["models", "upgrade"])
def test_a_store_of_a_later_mlflow_is_refused(workspace, command):
    with closing(sqlite3.connect(workspace / "mlflow/store/mlflow.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = 'future'")
    assert "later MLflow" in run(workspace, "mobility", command, status=2)

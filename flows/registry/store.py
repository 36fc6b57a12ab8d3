"""Where MLflow keeps things: the server that MLFLOW_TRACKING_URI names, or else SQLite in the workspace."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.files import atomic_write

_ARTIFACTS = "/mlflow/store/artifacts"
_ABSOLUTE_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def team_server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(workspace: Workspace) -> str:
    """Makes the local store if there is none, and mends it if the workspace has moved."""
    if uri := team_server():
        return uri
    from filelock import FileLock

    database = workspace.store / "mlflow.db"
    with FileLock(workspace.store / "open.lock"):
        if not database.exists():
            from mlflow import MlflowClient

            with atomic_write(database) as draft:
                MlflowClient(_sqlite(draft)).search_experiments()
        _relocate(database, artifact_root(workspace))
    return _sqlite(database)


def connect(workspace: Workspace) -> Any:
    """An `MlflowClient`. MLflow's module-level functions then use the same store."""
    import mlflow

    uri, given = tracking_uri(workspace), team_server()
    mlflow.set_tracking_uri(uri)
    if not given:  # MLflow has just exported it, and a child process would take it for a server of the team's
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    return mlflow.MlflowClient(uri)


def artifact_root(workspace: Workspace) -> str:
    return (workspace.store / "artifacts").as_uri()


def _sqlite(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


def _relocate(database: Path, root: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        for table, column in _ABSOLUTE_PATHS.items():
            for row, path in db.execute(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL").fetchall():
                _, ours, inside = path.rpartition(_ARTIFACTS)
                if ours and path != root + inside:
                    db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (root + inside, row))

"""Where MLflow keeps things: the server that MLFLOW_TRACKING_URI names, or else SQLite in the workspace."""

import logging
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from flows.registry.mlflow_internals import Schema, relocate_artifacts, schema_of
from flows.workspace.locking import BusyError, is_serving
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import atomic_write

log = logging.getLogger(__name__)

_SERVER_VARIABLE = "MLFLOW_TRACKING_URI"


def team_server() -> str | None:
    return os.environ.get(_SERVER_VARIABLE) or None


def database_file(workspace: Workspace) -> Path:
    return workspace.store / "mlflow.db"


def artifact_root(workspace: Workspace) -> str:
    return (workspace.store / "artifacts").as_uri()


def connect(workspace: Workspace, scratch: Path | None = None) -> Any:
    """An `MlflowClient`. MLflow's module-level functions then use the same store. For `scratch`, see `tracking_uri`."""
    import mlflow

    is_local = not team_server()
    uri = tracking_uri(workspace, scratch)
    mlflow.set_tracking_uri(uri)
    if is_local:  # MLflow has just exported the address, and a child process would take it for a server of the team's
        os.environ.pop(_SERVER_VARIABLE, None)
    return mlflow.MlflowClient(uri)


def tracking_uri(workspace: Workspace, scratch: Path | None = None) -> str:
    """Makes the workspace's store if there is none, and mends it if the workspace has moved.

    A store of an older MLflow is refused. A caller that only reads may name a `scratch` folder instead, and then gets
    an upgraded copy of the database in it.
    """
    if server := team_server():
        return server
    database = database_file(workspace)
    with _lock(workspace):
        if not database.exists():
            _create(database)
        elif needs_upgrade(workspace):
            database = _upgraded_copy(database, scratch)
        relocate_artifacts(database, artifact_root(workspace))
    return _sqlite_uri(database)


def needs_upgrade(workspace: Workspace) -> bool:
    """Whether the workspace has a store of an older MLflow than the installed one. A newer one's is refused."""
    database = database_file(workspace)
    if not database.exists():
        return False
    schema = schema_of(database)
    if schema is Schema.NEWER:
        raise SettingsError(f"{database} was written by a later MLflow than this one. Upgrade mobility-core.")
    return schema is Schema.OLDER


def upgrade_store(workspace: Workspace, backups: Path) -> None:
    """MLflow's migrations are no transaction, so they run on a copy, which then takes the database's place."""
    if is_serving(workspace):
        raise BusyError("`mobility serve` has MLflow's store open. Stop it, upgrade, and start it again.")
    database = database_file(workspace)
    with _lock(workspace):
        _copy_database(database, backups / database.name)
        with atomic_write(database) as draft:
            _copy_database(database, draft)
            _migrate(draft)


def _lock(workspace: Workspace) -> FileLock:
    """Two processes that create or migrate the database at once would crash."""
    return FileLock(workspace.store / "open.lock")


def _create(database: Path) -> None:
    from mlflow import MlflowClient

    with atomic_write(database) as draft:
        MlflowClient(_sqlite_uri(draft)).search_experiments()


def _upgraded_copy(database: Path, scratch: Path | None) -> Path:
    advice = "The workspace's MLflow store is of an earlier release. Run `mobility upgrade`."
    if scratch is None:
        raise SettingsError(advice)
    log.warning(f"{advice} Until then, each command reads a converted copy.")
    copy = scratch / database.name
    _copy_database(database, copy)
    _migrate(copy)
    return copy


def _copy_database(database: Path, copy: Path) -> None:
    """Whole, even while another process writes to it."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _migrate(database: Path) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", _sqlite_uri(database)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        _, _, last_line = done.stderr.strip().rpartition("\n")
        raise MobilityError(f"MLflow could not upgrade its store, which is unchanged: {last_line}")


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()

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
from flows.workspace.experiments import lasting_workspace
from flows.workspace.locking import BusyError, is_serving
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import atomic_write

log = logging.getLogger(__name__)

_SERVER_VARIABLE = "MLFLOW_TRACKING_URI"
_UPGRADE_ADVICE = "The workspace's MLflow store is of an earlier release. Run `mobility upgrade`."


def team_server() -> str | None:
    return os.environ.get(_SERVER_VARIABLE) or None


def store_folder(workspace: Workspace) -> Path:
    return lasting_workspace(workspace).store


def database_file(workspace: Workspace) -> Path:
    return store_folder(workspace) / "mlflow.db"


def artifact_root(workspace: Workspace) -> str:
    return (store_folder(workspace) / "artifacts").as_uri()


def connect(workspace: Workspace) -> Any:
    """An `MlflowClient`. MLflow's module-level functions then use the same store."""
    return _client(prepare_store(workspace))


def connect_to_read(workspace: Workspace, scratch: Path) -> Any:
    """As `connect`. A store that is read-only, or of an older MLflow, is read through a copy in `scratch`."""
    database = database_file(workspace)
    if team_server() or not database.exists():
        return connect(workspace)
    is_old = needs_upgrade(workspace)
    if not is_old and os.access(database.parent, os.W_OK):
        return connect(workspace)
    copy = scratch / database.name
    _copy_database(database, copy)
    if is_old:
        log.warning(f"{_UPGRADE_ADVICE} Until then, each command reads a converted copy.")
        _migrate(copy)
    relocate_artifacts(copy, artifact_root(workspace))
    return _client(_sqlite_uri(copy))


def prepare_store(workspace: Workspace) -> str:
    """Make the workspace's store if there is none, or mend it if the workspace has moved. Returns the tracking URI."""
    if server := team_server():
        return server
    database = database_file(workspace)
    with _lock(workspace):
        if not database.exists():
            _create(database)
        elif needs_upgrade(workspace):
            raise SettingsError(_UPGRADE_ADVICE)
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
    return FileLock(store_folder(workspace) / "open.lock")


def _create(database: Path) -> None:
    from mlflow import MlflowClient

    with atomic_write(database) as draft:
        MlflowClient(_sqlite_uri(draft)).search_experiments()


def _client(uri: str) -> Any:
    import mlflow

    is_local = not team_server()
    mlflow.set_tracking_uri(uri)
    if is_local:  # MLflow has just exported the address, and a child process would take it for a server of the team's
        os.environ.pop(_SERVER_VARIABLE, None)
    return mlflow.MlflowClient(uri)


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

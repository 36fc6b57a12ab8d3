"""All that relies on more than MLflow's public interface: its tables, migrations, artifact stores and private tags.

`pyproject.toml` bounds MLflow's version, and `tests/flows/test_mlflow_internals.py` tells whether a newer one fits.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any

# Shows an experiment as a table of runs, and not as a page of traces of language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}

_VIEW_NAME = "comparison"
_ARTIFACTS_FOLDER = "/mlflow/store/artifacts"
_COLUMNS_WITH_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
_BUSY_SECONDS = 60  # how long to wait for another process's write


class Schema(Enum):
    """A database's schema, beside that of the installed MLflow."""

    OLDER = auto()
    CURRENT = auto()
    NEWER = auto()


def schema_of(database: Path) -> Schema:
    """MLflow itself tells only by refusing the database, or by migrating it with no backup."""
    with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as db:
        (revision,) = db.execute("SELECT version_num FROM alembic_version").fetchone()
    migrations = _migrations()
    if revision == migrations.get_current_head():
        return Schema.CURRENT
    known_revisions = {migration.revision for migration in migrations.walk_revisions()}
    return Schema.OLDER if revision in known_revisions else Schema.NEWER


@cache
def _migrations() -> Any:
    """Alembic's `ScriptDirectory`, which takes a quarter of a second to load."""
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return ScriptDirectory(Path(db_migrations.__file__).parent)


def relocate_artifacts(database: Path, artifact_root: str) -> None:
    """The database holds the artifacts' absolute paths, so those of a moved or copied workspace must be mended."""
    with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as db, db:
        for table, column in _COLUMNS_WITH_PATHS.items():
            rows = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL").fetchall()
            for row, path in rows:
                _, is_in_a_workspace, rest = path.rpartition(_ARTIFACTS_FOLDER)
                if is_in_a_workspace and path != artifact_root + rest:
                    db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (artifact_root + rest, row))


def is_missing_artifact(error: Exception) -> bool:
    """Whether a download failed because the files are gone, and not because the store could not be reached."""
    return isinstance(error, FileNotFoundError) or getattr(error, "error_code", "") == "RESOURCE_DOES_NOT_EXIST"


def delete_artifacts(location: str) -> None:
    """MLflow's client only hides a logged model. Its files stay until `mlflow gc`, which needs the database."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    get_artifact_repository(location).delete_artifacts()


def save_comparison_view(client: Any, experiment_id: str, metrics: Sequence[str]) -> None:
    """MLflow's table of runs shows no figures unless a saved view names them."""
    tags = [f"tags.`{tag}`" for tag in ("kind", "retraining", "dvc_experiment")]
    columns = [*(f"metrics.`{metric}`" for metric in metrics), *tags, "attributes.`Models`"]
    view = json.dumps({"selectedColumns": columns})
    client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{_VIEW_NAME}", view)


def comparison_page(server_url: str, experiment_id: str) -> str:
    """The address of an experiment's runs, in the view that `save_comparison_view` saved."""
    view = f"workflowType=machine_learning&viewStateShareKey={_VIEW_NAME}"
    return f"{server_url}/#/experiments/{experiment_id}/runs?{view}"


def registry_page(server_url: str) -> str:
    return f"{server_url}/#/models"

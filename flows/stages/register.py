"""Bring MLflow up to date with the workspace's models.

DVC starts this stage on every run, since the registry lives outside it. Importing MLflow takes seconds, so a receipt
of the last run's inputs lets the stage end at once when nothing has changed.
"""

import logging

from flows.registry import store
from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.files import write_json, write_text
from mobility_core.hashing import digest

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    receipt = workspace.store / "receipt"
    is_local = not store.team_server()  # a server may have changed unseen
    if is_local and receipt.is_file() and receipt.read_text() == _inputs_hash(workspace):
        return
    _publish_all(workspace)
    if is_local:
        write_text(receipt, _inputs_hash(workspace))


def _publish_all(workspace: Workspace) -> None:
    from flows.registry.publishing import publish
    from flows.registry.versions import open_registry
    from mobility_core.traces.dataset import Dataset

    dataset = Dataset(workspace.data)
    with open_registry(workspace) as registry:
        outcomes = {task.name: publish(registry, task, dataset) for task in tasks(workspace)}
    write_json(workspace.registry_report, outcomes)
    for name, outcome in outcomes.items():
        champion = outcome["champion"]
        log.info(f"{name}: the champion is version {champion['version']}, {champion['model']}")


def _inputs_hash(workspace: Workspace) -> str:
    """Of all that goes into the registry, and of the database itself, which a user may have changed in MLflow's UI."""
    database = store.database_file(workspace)
    last_write = database.stat().st_mtime_ns if database.exists() else None
    return digest(
        str(last_write),
        workspace.fingerprints,
        workspace.params_file,
        workspace.data / "dataset.json",
        workspace.records / "cells.parquet",
        workspace.records / "input.json",
        workspace.reports / "next_location.json",
        workspace.reports / "translation.json",
        workspace.registry_report,
        *sorted(workspace.models.rglob("model.json")),
    )

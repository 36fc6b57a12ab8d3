"""Bring MLflow up to date with the workspace's models.

DVC starts this stage on every run, since the registry lives outside it. Importing MLflow takes seconds, so a receipt
of the last run's inputs lets the stage end at once when nothing has changed.
"""

import logging
from typing import Any

from flows.registry import store
from flows.workspace.experiments import experiment_name
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.files import read_json, write_json, write_text
from mobility_core.hashing import digest
from mobility_core.report.registry_words import changes_text

log = logging.getLogger(__name__)

Outcomes = dict[str, dict[str, Any]]  # by the task's name


def run(workspace: Workspace) -> None:
    receipt = workspace.store / "receipt"
    uses_receipt = not store.team_server() and not experiment_name()  # a server may have changed unseen
    store_stamp = _store_stamp(workspace)
    if uses_receipt and receipt.is_file() and receipt.read_text() == _inputs_hash(workspace, store_stamp):
        outcomes = {name: last | {"changes": []} for name, last in read_json(workspace.registry_report).items()}
    else:
        outcomes, store_stamp = _publish_all(workspace)
    write_json(workspace.registry_report, outcomes)
    write_json(workspace.scorer_file, _scorer(workspace, outcomes))
    if uses_receipt:
        write_text(receipt, _inputs_hash(workspace, store_stamp))
    for name, outcome in outcomes.items():
        champion = outcome["champion"]
        serves = f"the champion is version {champion['version']}, {champion['model']}" if champion else "no champion"
        log.info(f"{name}: {serves}. {changes_text(outcome)}")


def _publish_all(workspace: Workspace) -> tuple[Outcomes, str]:
    """The stamp is taken before the outcomes are read, so that the receipt hides no later choice by hand."""
    from flows.registry.outcomes import task_outcome
    from flows.registry.publishing import publish_all
    from flows.registry.versions import open_registry

    with open_registry(workspace) as registry:
        published = publish_all(registry)
        store_stamp = _store_stamp(workspace)
        return {task.name: task_outcome(registry, task, each) for task, each in published.items()}, store_stamp


def _scorer(workspace: Workspace, outcomes: Outcomes) -> dict[str, Any]:
    """What the `score` stage answers with: the champion, or an experiment's own best model."""
    outcome = outcomes[Task(workspace).name]
    if outcome["experiment"]:
        model = outcome["challenger"]
        return {"experiment": outcome["experiment"], "model": model, "run": outcome["runs"].get(model)}
    return {key: value for key, value in (outcome["champion"] or {}).items() if key != "why"}


def _store_stamp(workspace: Workspace) -> str:
    """Changes with the database, which a user may have edited in MLflow's UI, and with any file of a bundle."""
    bundle_files = sorted(workspace.store.glob("artifacts/*/models/*/artifacts/artifacts/bundle/**/*"))
    stats = [file.stat() for file in (store.database_file(workspace), *bundle_files) if file.is_file()]
    return str([(stat.st_mtime_ns, stat.st_size) for stat in stats])


def _inputs_hash(workspace: Workspace, store_stamp: str) -> str:
    """Of all that goes into the registry, and of the registry itself."""
    return digest(
        store_stamp,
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

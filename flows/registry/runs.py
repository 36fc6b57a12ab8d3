"""An MLflow run for each model. Runs are found by what they hold, so logging twice makes one."""

import json
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from mlflow.entities import Metric, Param

from flows.registry.store import artifact_root, team_server
from flows.workspace.recipes import code_version, recipe
from flows.workspace.tasks import Task
from mobility_core.hashing import digest
from mobility_core.models.store import SavedModel


def experiment_id(client: Any, task: Task) -> str:
    if found := client.get_experiment_by_name(task.name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
    location = None if team_server() else f"{artifact_root(task.workspace)}/{task.name}"
    return str(client.create_experiment(task.name, location, {"mlflow.experimentKind": "custom_model_development"}))


def log_run(client: Any, task: Task, saved: SavedModel) -> str:
    """The id of the run with this model's settings, figures and loss curves."""
    workspace, name, figures = task.workspace, saved.name, task.summary[saved.name]
    experiment, key = experiment_id(client, task), digest(recipe(workspace, name), json.dumps(figures))
    for run in client.search_runs([experiment], f"tags.key = '{key}'"):
        if run.info.status == "FINISHED":
            return str(run.info.run_id)
        client.delete_run(run.info.run_id)  # left by a crash

    tags = {"key": key, "model": name, "kind": "network" if saved.entry.network else "baseline"}
    tags |= provenance(task, name)
    run_id = str(client.create_run(experiment, tags=tags, run_name=name).info.run_id)
    now, training = int(time.time() * 1000), saved.training
    numbers = {fact: value for fact, value in training["facts"].items() if not isinstance(value, str)}
    metrics = [Metric(metric, value, now, 0) for metric, value in (figures | numbers).items() if value is not None]
    for step, row in enumerate(training["history"], 1):
        metrics += [Metric(f"training/{metric}", value, now, step) for metric, value in row.items()]
    settings = {"model": saved.info["settings"], **workspace.params.settings.model_dump(mode="json")}
    words = {fact: value for fact, value in training["facts"].items() if fact not in numbers}
    client.log_batch(run_id, metrics, [Param(*item) for item in _flatten(settings | words)])

    for file in (workspace.root / "params.yaml", workspace.root / "dvc.lock"):
        if file.is_file():
            client.log_artifact(run_id, file, "workspace")
    for file in workspace.raw.glob("*.dvc"):
        client.log_artifact(run_id, file, "workspace/data/raw")
    client.set_terminated(run_id)
    return run_id


def provenance(task: Task, name: str) -> dict[str, str]:
    workspace = task.workspace
    return {
        "data_hash": workspace.data_hash,
        "code_version": f"{version('mobility-core')}+{code_version(workspace, name)}",
        "simulated": str(bool(workspace.params.simulate)).lower(),
    }


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value)

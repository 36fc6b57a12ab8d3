"""An MLflow run for each model. Runs are found by what they hold, so logging twice makes one."""

import json
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from flows.registry.mlflow_internals import EXPERIMENT_TAGS
from flows.registry.store import artifact_root, team_server
from flows.workspace.experiments import experiment_name
from flows.workspace.fingerprints import read_training_fingerprint
from flows.workspace.paths import Workspace
from flows.workspace.recipes import recipe_hash
from flows.workspace.tasks import Task
from mobility_core.hashing import digest
from mobility_core.models.store import SavedModel


def experiment_id(client: Any, workspace: Workspace, name: str) -> str:
    """The id of an MLflow experiment, which is made or restored if need be."""
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
    location = None if team_server() else f"{artifact_root(workspace)}/{name}"
    try:
        return str(client.create_experiment(name, location, EXPERIMENT_TAGS))
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return experiment_id(client, workspace, name)  # one of several queued experiments was first


def log_run(client: Any, task: Task, saved: SavedModel, retraining: str) -> str:
    """The id of the run with this model's settings, figures and loss curves. A DVC experiment has runs of its own."""
    workspace = task.workspace
    figures = task.summary[saved.name]
    experiment = experiment_id(client, workspace, task.name)
    dvc_tags = {"dvc_experiment": name} if (name := experiment_name()) else {}
    key = digest(recipe_hash(workspace, saved.name), json.dumps(figures), *dvc_tags.values())
    for run in client.search_runs([experiment], f"tags.key = '{key}'"):
        if run.info.status == "FINISHED":
            return str(run.info.run_id)
        client.delete_run(run.info.run_id)  # left by a crash

    kind = "network" if saved.entry.network else "baseline"
    tags = {"key": key, "model": saved.name, "kind": kind, "retraining": retraining}
    tags |= dvc_tags | provenance_tags(workspace, saved.name)
    run_id = str(client.create_run(experiment, tags=tags, run_name=saved.name).info.run_id)
    client.log_batch(run_id, _metrics(saved, figures), _params(saved, workspace))
    _log_workspace_files(client, run_id, workspace)
    client.set_terminated(run_id)
    return run_id


def provenance_tags(workspace: Workspace, model: str) -> dict[str, str]:
    """What a run or a version was made from."""
    code = read_training_fingerprint(workspace, model)
    return {
        "data_hash": workspace.data_hash,
        "code_version": f"{metadata.version('mobility-core')}+{code}",
        "simulated": "true" if workspace.params.simulate else "false",
    }


def _metrics(saved: SavedModel, figures: Mapping[str, float | None]) -> list[Metric]:
    """The test figures, the facts of the fit that are numbers, and the learning curves."""
    now_ms = int(time.time() * 1000)
    training = saved.training
    numeric_facts = {name: value for name, value in training["facts"].items() if not isinstance(value, str)}
    final_values = {**figures, **numeric_facts}
    metrics = [Metric(name, value, now_ms, step=0) for name, value in final_values.items() if value is not None]
    for round_number, row in enumerate(training["history"], start=1):
        metrics += [Metric(f"training/{name}", value, now_ms, step=round_number) for name, value in row.items()]
    return metrics


def _params(saved: SavedModel, workspace: Workspace) -> list[Param]:
    """The settings of the model and of the data, and the facts of the fit that are words."""
    data_settings = workspace.params.settings.model_dump(mode="json")
    text_facts = {name: value for name, value in saved.training["facts"].items() if isinstance(value, str)}
    return list(_flatten({"model": saved.info["settings"], **data_settings, **text_facts}))


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[Param]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield Param(f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value))


def _log_workspace_files(client: Any, run_id: str, workspace: Workspace) -> None:
    """With these, `dvc checkout` brings back the run's exact data."""
    for file in (workspace.params_file, workspace.root / "dvc.lock"):
        if file.is_file():
            client.log_artifact(run_id, file, "workspace")
    for file in workspace.raw.glob("*.dvc"):
        client.log_artifact(run_id, file, "workspace/data/raw")

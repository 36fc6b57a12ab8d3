"""The `retrain` flow: each stage of `dvc.yaml` as a task."""

import logging
import re
import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any
from uuid import UUID

from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment
from prefect.states import Completed, Failed

from flows.orchestration.dvc_internals import DvcProject
from flows.orchestration.faults import is_transient
from flows.orchestration.pipeline import ERROR_PREFIX, Pipeline
from flows.workspace import results
from flows.workspace.locking import lock_workspace
from flows.workspace.orphans import end_with_parent
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.errors import MobilityError

_GPU_TAG = "gpu"
_TRAINING_STAGES = ("train", "train_pairs", "study")
_RETRY_SECONDS: list[float] = [5, 30, 180]
_RECORDING_SECONDS = 20  # the longest wait for the server to record the tasks
_POLL_SECONDS = 0.2


@flow(name="retrain")
def retrain() -> State[Any]:
    """Validate the snapshots, train and compare the models, and promote a better one. Up-to-date stages are skipped."""
    if deployment.id:
        end_with_parent()
    workspace = Workspace.find()
    with lock_workspace(workspace, say=_log):
        _limit_training()
        try:
            all_tasks = tasks(workspace)  # reads params.yaml, so that wrong settings stop the run here
            if workspace.params.retention.days is not None:
                _prune(workspace)
            _run_steps(workspace)
        except MobilityError as error:
            return Failed(message=str(error), data=error)  # raising it would bury the message in a traceback
        for each in all_tasks:
            _create_artifacts(each)
        return Completed(message=results.promotion_text(Task(workspace)))


def escape_markdown(text: str) -> str:
    """Markdown that shows the text as it is, a paragraph for each line."""
    return re.sub(r"[\\`*_\[\]<>#|~&$!]", r"\\\g<0>", text).replace("\n", "\n\n")


def _run_steps(workspace: Workspace) -> None:
    """Raises the error of the first step that fails."""
    states: dict[str, State[Any]] = {}
    with closing(DvcProject(workspace.root)) as project:
        pipeline = Pipeline(workspace, project, _log)
        try:
            for step, needs in pipeline.needs.items():
                stage, _, _ = step.partition("@")
                run_step = _run_step.with_options(name=step, tags=[_GPU_TAG] if stage in _TRAINING_STAGES else [])
                states[step] = run_step(pipeline, step, wait_for=[states[need] for need in needs], return_state=True)
                states[step].result()
        finally:
            _await_recording(states.values())


@task(name="prune", task_run_name="prune", cache_policy=NO_CACHE)
def _prune(workspace: Workspace) -> None:
    """Before training, so that no model learns from expired records, and a failed stage keeps none of them."""
    with closing(DvcProject(workspace.root)) as project:
        pipeline = Pipeline(workspace, project, _log)
    pipeline.prune()


@task(
    task_run_name="{step}",
    retries=len(_RETRY_SECONDS),
    retry_delay_seconds=_RETRY_SECONDS,
    retry_condition_fn=is_transient,
    cache_policy=NO_CACHE,  # the cache is DVC's
)
def _run_step(pipeline: Pipeline, step: str) -> State[Any] | None:
    has_run = pipeline.run(step)
    return None if has_run else Completed(name="UpToDate")


def _create_artifacts(task: Task) -> None:
    key = re.sub(r"[^a-z0-9]+", "-", task.name.lower())
    create_table_artifact(results.comparison_rows(task), f"comparison-{key}", escape_markdown(results.heading(task)))
    decision = f"### {escape_markdown(task.title)}\n\n{escape_markdown(results.promotion_text(task))}"
    create_markdown_artifact(decision, f"promotion-{key}", "The promotion decision")


def _log(line: str) -> None:
    level = logging.ERROR if line.startswith(ERROR_PREFIX) else logging.INFO
    get_run_logger().log(level, "%s", line)


def _limit_training() -> None:
    """One at a time, unless the team has set another limit."""
    with get_client(sync_client=True) as client:
        try:
            client.read_concurrency_limit_by_tag(_GPU_TAG)
        except ObjectNotFound:
            client.create_concurrency_limit(_GPU_TAG, 1)


def _await_recording(states: Iterable[State[Any]]) -> None:
    """A server records tasks a moment late, and one that was started for this run stops when the run ends."""
    deadline = time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        for state in states:
            task_run = state.state_details.task_run_id
            while task_run and not _is_recorded(client, task_run) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)


def _is_recorded(client: SyncPrefectClient, task_run: UUID) -> bool:
    try:
        state = client.read_task_run(task_run).state
    except ObjectNotFound:
        return False
    return state is not None and state.is_final()

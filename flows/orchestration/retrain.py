"""The `retrain` flow: each stage of `dvc.yaml` as a task."""

import logging
import re
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment
from prefect.states import Completed, Failed

from flows.commands import results
from flows.orchestration.faults import RETRY_SECONDS, is_transient
from flows.orchestration.pipeline import Pipeline, open_repo
from flows.workspace.locking import BusyError, end_with_parent, exclusive
from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.errors import MobilityError

GPU = "gpu"
_TRAINING = ("train", "train_pairs", "study")
_RECORDING_SECONDS = 20


@flow(name="retrain")
def retrain() -> State[Any]:
    """Validate the snapshots, train and compare the models, and promote a better one. Up-to-date stages are skipped."""
    if deployment.id:
        end_with_parent()
    workspace, states = Workspace.find(), dict[str, State[Any]]()
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive(workspace, wait=False))
        except BusyError:
            _tell("Waiting for another run in this workspace to end.")
            stack.enter_context(exclusive(workspace))
        _limit_training()
        try:
            compared = tasks(workspace)  # reads params.yaml, so that wrong settings stop the run here
            pipeline = Pipeline(workspace, stack.enter_context(open_repo(workspace)), _tell)
            for step, needs in pipeline.needs.items():
                tags = [GPU] if step.partition("@")[0] in _TRAINING else []
                named = _step.with_options(name=step, tags=tags)
                states[step] = named(pipeline, step, wait_for=[states[need] for need in needs], return_state=True)
                states[step].result()
        except MobilityError as error:
            return Failed(message=str(error), data=error)  # raising it would bury the message in a traceback
        finally:
            _await_recording(states.values())
        for each in compared:
            key = re.sub(r"[^a-z0-9]+", "-", each.name.lower())
            create_table_artifact(results.comparison(each), f"comparison-{key}", markdown(results.heading(each)))
            decision = f"### {markdown(each.title)}\n\n{markdown(results.verdict(each))}"
            create_markdown_artifact(decision, f"promotion-{key}", "The promotion decision")
        return Completed(message=results.verdict(compared[0]))


def markdown(text: str) -> str:
    """Text that shows as it is, a paragraph for each line."""
    return re.sub(r"[\\`*_\[\]<>#|~&$!]", r"\\\g<0>", text).replace("\n", "\n\n")


@task(
    task_run_name="{step}",
    retries=len(RETRY_SECONDS),
    retry_delay_seconds=RETRY_SECONDS,
    retry_condition_fn=is_transient,
    cache_policy=NO_CACHE,  # the cache is DVC's
)
def _step(pipeline: Pipeline, step: str) -> State[Any] | None:
    return None if pipeline.run(step) else Completed(name="UpToDate")


def _tell(line: str) -> None:
    get_run_logger().log(logging.ERROR if line.startswith(("Error: ", "ERROR: ")) else logging.INFO, "%s", line)


def _limit_training() -> None:
    """One at a time, unless the team has set another limit."""
    with get_client(sync_client=True) as client:
        try:
            client.read_concurrency_limit_by_tag(GPU)
        except ObjectNotFound:
            client.create_concurrency_limit(GPU, 1)


def _await_recording(states: Iterable[State[Any]]) -> None:
    """A server records tasks a moment late, and one that was started for this run stops when the run ends."""
    waiting = [state.state_details.task_run_id for state in states]
    deadline = time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while waiting and waiting[-1] and time.monotonic() < deadline:
            with suppress(ObjectNotFound):
                if (recorded := client.read_task_run(waiting[-1]).state) and recorded.is_final():
                    waiting.pop()
                    continue
            time.sleep(0.2)

"""Both flows as deployments, and the worker that runs them."""

import asyncio
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from flows.orchestration.retrain import retrain
from flows.orchestration.score import score
from mobility_core.errors import SettingsError

OFF = "off"
_POLL_SECONDS = 3
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


def describe(name: str, crons: Mapping[str, str], timezone: str, scoring: dict[str, Any]) -> list[RunnerDeployment]:
    """`crons` holds each flow's schedule, and `scoring` the parameters of `score`."""
    # A run that comes due while the last is under way is cancelled, so no backlog builds up.
    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    flows: list[tuple[Any, dict[str, Any]]] = [(retrain, {}), (score, scoring)]
    return [
        RunnerDeployment.from_flow(
            flow,
            name,
            schedules=_schedules(flow.name, crons[flow.name], timezone),
            parameters=parameters,
            concurrency_limit=alone,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow, parameters in flows
    ]


def work(
    deployments: Sequence[RunnerDeployment], ready: Callable[[list[UUID]], None], check: Callable[[], None]
) -> None:
    """Run what comes due, until Ctrl-C or SIGTERM, or until `check` raises. `ready` is given the deployments' ids."""
    runner = Runner(name="mobility", query_seconds=_POLL_SECONDS, prefetch_seconds=0)

    async def main() -> None:
        ids = [await runner.aadd_deployment(deployment) for deployment in deployments]
        await asyncio.to_thread(recover, ids)
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        running = asyncio.create_task(runner.start())
        while not (runner.started or running.done()):
            await asyncio.sleep(0.05)
        ready(ids)
        while not (await asyncio.wait([running], timeout=1))[0]:
            try:
                check()
            except Exception:
                runner.pause_on_shutdown = False  # there may be no server to tell
                raise
        await running

    asyncio.run(main())


def recover(deployments: Sequence[UUID] | None = None) -> None:
    """Mark as crashed the runs that a kill left under way, and free their slots.

    Those of these deployments, whose worker is just starting; or with None all, on a server that is just starting.
    """
    ours = DeploymentFilter.model_validate({"id": {"any_": deployments}}) if deployments else None
    message = "The process that ran it was killed. The next run carries on."
    with get_client(sync_client=True) as client:
        flows, tasks = FlowRunFilter.model_validate(_UNDER_WAY), TaskRunFilter.model_validate(_UNDER_WAY)
        for task_run in client.read_task_runs(task_run_filter=tasks, deployment_filter=ours):
            client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=flows, deployment_filter=ours):
            client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)
        if not deployments:  # a server keeps its leases in memory, so these slots would never expire
            for limit in client.read_global_concurrency_limits(limit=200):
                client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _schedules(flow: str, cron: str, timezone: str) -> list[CronSchedule]:
    try:
        return [] if cron == OFF else [CronSchedule(cron=cron, timezone=timezone)]
    except ValueError:
        raise SettingsError(
            f"--{flow}-cron cannot be {cron!r}. Give five fields, as in '0 3 * * 1', or {OFF}."
        ) from None

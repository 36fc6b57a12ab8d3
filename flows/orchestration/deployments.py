"""Both flows as deployments, and the worker that runs them."""

import asyncio
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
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
from flows.orchestration.servers import Server
from mobility_core.errors import MobilityError, SettingsError

_OFF = "off"  # in place of a schedule
_QUERY_SECONDS = 3  # between the worker's looks for runs that are due
_START_POLL_SECONDS = 0.05
_CHECK_SECONDS = 1  # between the checks that the servers are alive
_MAX_LIMITS = 200  # the most that Prefect lists at once
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


def describe(
    name: str, crons: Mapping[str, str], timezone: str, score_parameters: dict[str, Any]
) -> dict[str, RunnerDeployment]:
    """A deployment of each flow. The result and `crons` are keyed by the flow's name."""

    def deployment(flow: Flow[..., Any], parameters: dict[str, Any]) -> RunnerDeployment:
        # A run that comes due while the last is under way is cancelled, so no backlog builds up.
        one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
        return RunnerDeployment.from_flow(
            flow,
            name,
            schedules=_schedules(flow.name, crons[flow.name], timezone),
            parameters=parameters,
            concurrency_limit=one_at_a_time,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    return {retrain.name: deployment(retrain, {}), score.name: deployment(score, score_parameters)}


def work(
    deployments: Mapping[str, RunnerDeployment], servers: Sequence[Server], on_ready: Callable[[dict[str, UUID]], None]
) -> None:
    """Run what comes due, until Ctrl-C or SIGTERM, or until a server stops. `on_ready` gets the deployments' ids."""
    runner = Runner(name="mobility", query_seconds=_QUERY_SECONDS, prefetch_seconds=0)

    async def main() -> None:
        ids = {flow: await runner.aadd_deployment(deployment) for flow, deployment in deployments.items()}
        ours = DeploymentFilter.model_validate({"id": {"any_": list(ids.values())}})
        await asyncio.to_thread(_mark_lost_runs, ours)
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        running = asyncio.create_task(runner.start())
        while not runner.started and not running.done():
            await asyncio.sleep(_START_POLL_SECONDS)
        on_ready(ids)
        while not running.done():
            _check_servers(servers, runner)
            await asyncio.wait([running], timeout=_CHECK_SECONDS)
        await running

    asyncio.run(main())


def recover_server() -> None:
    """On a server that has just started, end all that a kill left under way, and free its slots."""
    _mark_lost_runs(deployments=None)
    with get_client(sync_client=True) as client:  # a server keeps its leases in memory, so these would never expire
        for limit in client.read_global_concurrency_limits(limit=_MAX_LIMITS):
            client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _mark_lost_runs(deployments: DeploymentFilter | None) -> None:
    """Mark as crashed the runs that are under way: of these deployments, or with None, all."""
    message = "The process that ran it was killed. The next run carries on."
    task_runs = TaskRunFilter.model_validate(_UNDER_WAY)
    flow_runs = FlowRunFilter.model_validate(_UNDER_WAY)
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(task_run_filter=task_runs, deployment_filter=deployments):
            client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=flow_runs, deployment_filter=deployments):
            client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)


def _check_servers(servers: Sequence[Server], runner: Runner) -> None:
    try:
        for server in servers:
            server.check()
    except MobilityError:
        runner.pause_on_shutdown = False  # there may be no server to tell
        raise


def _schedules(flow: str, cron: str, timezone: str) -> list[CronSchedule]:
    if cron == _OFF:
        return []
    try:
        return [CronSchedule(cron=cron, timezone=timezone)]
    except ValueError:
        raise SettingsError(
            f"--{flow}-cron cannot be {cron!r}. Give five fields, as in '0 3 * * 1', or {_OFF}."
        ) from None

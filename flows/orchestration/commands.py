"""`mobility retrain` and `mobility serve`.

Prefect reads its settings when it is imported, so it is imported only once they are in the environment.
"""

import json
import logging
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.request import getproxies_environment
from uuid import UUID

from filelock import FileLock, Timeout
from tabulate import tabulate

from flows.commands.results import results
from flows.orchestration import inbox
from flows.orchestration.servers import LOOPBACK, free_port, mlflow_server, prefect_home, prefect_server
from flows.registry import store
from flows.workspace.locking import BusyError
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import atomic_write

log = logging.getLogger(__name__)

_API = "PREFECT_API_URL"
_VIEW = "comparison"
# In the workspace's state: held by `serve`; held by whoever runs the Prefect server; and where `serve` records.
_SERVE_LOCK, _SERVER_LOCK, _ADDRESS = "serve.lock", "prefect.lock", "prefect.url"


def retrain(workspace: Workspace) -> str:
    """Run the flow once, on the team's server, that of `mobility serve`, or one started for this run."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.chdir(workspace.root)
    with ExitStack() as stack:
        url, server = os.environ.get(_API) or _join_or_claim(workspace, stack), None
        if not url:
            server = stack.enter_context(prefect_server(workspace, LOOPBACK, free_port(), attended=False))
            url = f"{server.url}/api"
            os.environ["PREFECT_UI_URL"] = ""  # there is none to link to
        _configure(workspace, url)
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        from flows.orchestration.deployments import recover
        from flows.orchestration.retrain import retrain as flow

        if server:
            server.wait()
        stack.enter_context(_reaching_prefect())
        if server:
            recover()
            stack.callback(EventsWorker.drain_all)
            stack.callback(APILogWorker.drain_all)
        flow(return_state=True).result()
    return results(Workspace(workspace.root))


def serve(
    workspace: Workspace,
    host: str,
    prefect_port: int,
    mlflow_port: int,
    retrain_cron: str,
    score_cron: str,
    **scoring: Any,
) -> str:
    """Run the servers that the team does not have, and the worker. `scoring` holds the parameters of that flow."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    os.chdir(workspace.root)
    params, team_prefect, team_mlflow = workspace.params, os.environ.get(_API), store.team_server()
    if scoring["horizon"] < 1 or scoring["settle_seconds"] < 0:
        raise SettingsError("--horizon must be at least 1, and --settle-seconds at least 0.")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(workspace.state / _SERVE_LOCK, timeout=1))
        except Timeout:
            raise BusyError("`mobility serve` is already running in this workspace.") from None
        (workspace.state / _ADDRESS).unlink(missing_ok=True)
        if not team_prefect:
            prefect_port = free_port(host, prefect_port, "--prefect-port")
        if not team_mlflow:
            mlflow_port = free_port(host, mlflow_port, "--mlflow-port")
        if prefect_port == mlflow_port and not (team_prefect or team_mlflow):
            raise SettingsError("--prefect-port and --mlflow-port must differ.")
        url = team_prefect or f"http://{LOOPBACK}:{prefect_port}/api"
        _configure(workspace, url)
        from prefect.settings import get_current_settings

        from flows.orchestration import deployments

        name = re.sub(r"[^\w.-]+", "-", params.registry.prefix + workspace.root.name) if team_prefect else "workspace"
        crons = {"retrain": retrain_cron, "score": score_cron}
        described = deployments.describe(name, crons, params.input.timezone or "UTC", scoring)

        servers = []
        if not team_prefect:
            lock = FileLock(workspace.state / _SERVER_LOCK)
            if not _claim(lock, stack):
                log.warning("Waiting for `mobility retrain` to end.")
                stack.enter_context(lock)
            servers.append(stack.enter_context(prefect_server(workspace, host, prefect_port, attended=True)))
        if not team_mlflow:
            servers.append(stack.enter_context(mlflow_server(workspace, host, mlflow_port)))
        links = _mlflow_links(workspace, team_mlflow or servers[-1].url)
        for server in servers:
            server.wait()
        stack.enter_context(_reaching_prefect())
        if not team_prefect:
            deployments.recover()
        with atomic_write(workspace.state / _ADDRESS) as draft:
            draft.write_text(url, encoding="utf-8")
        stack.callback((workspace.state / _ADDRESS).unlink)

        def ready(ids: list[UUID]) -> None:
            ui = _shown(get_current_settings().ui_url or url)
            pages = [
                (f"Prefect, {flow} ({cron})", f"{ui}/deployments/deployment/{id}")
                for (flow, cron), id in zip(crons.items(), ids, strict=True)
            ]
            rows = [("Prefect, all runs", f"{ui}/runs"), *pages, *links, ("Inbox", inbox.folder(workspace))]
            print(f"{tabulate(rows, tablefmt='plain')}\nServing. Ctrl-C stops.", flush=True)

        def check() -> None:
            for server in servers:
                server.check()

        deployments.work(described, ready, check)
    return "Stopped."


def _configure(workspace: Workspace, url: str) -> None:
    os.environ.update({_API: url, "PREFECT_HOME": str(prefect_home(workspace))})
    if (direct := getproxies_environment().get("no", "")) != "*":  # a company's proxy cannot reach our loopback
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},{LOOPBACK}".lstrip(",")))


def _claim(lock: FileLock, stack: ExitStack) -> bool:
    """Hold the lock until the stack closes, if it is free."""
    with suppress(Timeout):
        stack.enter_context(lock.acquire(timeout=0))
    return lock.is_locked


def _join_or_claim(workspace: Workspace, stack: ExitStack) -> str | None:
    """The API of a running `mobility serve`; or None, with the right to start a server."""
    told = False
    while True:
        with ExitStack() as probe:
            serving = not _claim(FileLock(workspace.state / _SERVE_LOCK), probe)
        if serving:
            with suppress(FileNotFoundError):  # it is still starting
                return (workspace.state / _ADDRESS).read_text(encoding="utf-8")
        elif _claim(FileLock(workspace.state / _SERVER_LOCK), stack):
            return None
        if not told:
            log.warning("Waiting for `mobility serve` to start." if serving else "Waiting for another run to end.")
            told = True
        time.sleep(0.5)


@contextmanager
def _reaching_prefect() -> Iterator[None]:
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.api_version()
        yield
    except httpx.HTTPError as error:
        cause = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else error
        raise MobilityError(f"The Prefect server at {_shown(os.environ[_API])} cannot be used: {cause}.") from None


def _mlflow_links(workspace: Workspace, url: str) -> list[tuple[str, str]]:
    """To each task's runs, and to the registry. Experiments are made now, so that the links hold before a first run."""
    from mlflow.exceptions import MlflowException

    retries, base = "MLFLOW_HTTP_REQUEST_MAX_RETRIES", _shown(url)
    with ExitStack() as stack:
        if retries not in os.environ:  # or a wrong address takes minutes to show
            os.environ[retries] = "1"
            stack.callback(os.environ.pop, retries)
        try:
            client = store.connect(workspace)
            ids = {task.name: _experiment_with_view(client, task) for task in tasks(workspace)}
        except MlflowException:  # its text may hold a password
            raise MobilityError(f"MLflow at {base} cannot be used. Check its address and your credentials.") from None
    view = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    links = [(f"MLflow, {name}", f"{base}/#/experiments/{id}/runs?{view}") for name, id in ids.items()]
    return [*links, ("MLflow, registry", f"{base}/#/models")] if url.startswith("http") else []


def _experiment_with_view(client: Any, task: Task) -> str:
    """Its id. MLflow's table of runs shows no figures unless a saved view names them."""
    from flows.registry.runs import experiment_id

    others = ("accuracy_1h", "accuracy_random_partner") if task.pair else ("accuracy_top3", "accuracy_moves")
    columns = [*(f"metrics.`{name}`" for name in ("accuracy", *others)), "tags.`kind`", "attributes.`Models`"]
    experiment = experiment_id(client, task)
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", json.dumps({"selectedColumns": columns}))
    return experiment


def _shown(url: str) -> str:
    """Without a password."""
    return re.sub(r"//[^/]*@", "//", url).rstrip("/")

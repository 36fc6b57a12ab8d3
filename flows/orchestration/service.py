"""`mobility serve`: the servers that the team does not have, and the worker that runs both flows."""

import logging
import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from filelock import Timeout
from tabulate import tabulate

from flows.orchestration.connection import (
    address_file,
    reaching_prefect,
    server_lock,
    team_prefect,
    use_prefect_server,
)
from flows.orchestration.inbox import inbox_folder
from flows.orchestration.servers import LOOPBACK, Server, free_port, mlflow_server, prefect_server
from flows.registry import mlflow_internals, store
from flows.workspace.locking import BusyError, serve_lock, try_lock
from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import read_json, write_text
from mobility_core.remote import without_password

log = logging.getLogger(__name__)

_LOCK_SECONDS = 1  # another command may hold the lock for a moment, to see whether it is free
_RETRIES_VARIABLE = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
_NEXT_LOCATION_METRICS = ("accuracy", "accuracy_top3", "accuracy_moves")
_TRANSLATION_METRICS = ("accuracy", "accuracy_1h", "accuracy_random_partner")


@dataclass(frozen=True)
class ServiceOptions:
    host: str
    prefect_port: int
    mlflow_port: int
    crons: Mapping[str, str]  # by the name of the flow
    score_parameters: dict[str, Any]


def run_service(workspace: Workspace, options: ServiceOptions) -> None:
    """Until Ctrl-C or SIGTERM."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    os.chdir(workspace.root)
    prefect_api = team_prefect()
    mlflow_url = store.team_server()
    has_own_prefect = prefect_api is None
    with ExitStack() as stack:
        stack.enter_context(_only_service(workspace))
        prefect_port = None if prefect_api else free_port(options.host, options.prefect_port, "--prefect-port")
        mlflow_port = None if mlflow_url else free_port(options.host, options.mlflow_port, "--mlflow-port")
        if prefect_port and prefect_port == mlflow_port:
            raise SettingsError("--prefect-port and --mlflow-port must differ.")

        prefect_api = prefect_api or f"http://{LOOPBACK}:{prefect_port}/api"
        use_prefect_server(workspace, prefect_api)
        from flows.orchestration import deployments

        name = "workspace" if has_own_prefect else _name_on_team_server(workspace)
        described = deployments.describe(name, options.crons, _timezone(workspace), options.score_parameters)

        servers: list[Server] = []
        if prefect_port:
            servers.append(stack.enter_context(_own_prefect(workspace, options.host, prefect_port)))
        if mlflow_port:
            servers.append(stack.enter_context(mlflow_server(workspace, options.host, mlflow_port)))
        mlflow_links = _mlflow_links(workspace, mlflow_url or f"http://{LOOPBACK}:{mlflow_port}")
        for server in servers:
            server.wait()

        stack.enter_context(reaching_prefect())
        if has_own_prefect:
            deployments.recover_server()
        write_text(address_file(workspace), prefect_api)
        announce = partial(_announce, workspace, prefect_api, options.crons, mlflow_links)
        deployments.work(described, servers, on_ready=announce)


@contextmanager
def _only_service(workspace: Workspace) -> Iterator[None]:
    lock = serve_lock(workspace)
    try:
        lock.acquire(timeout=_LOCK_SECONDS)
    except Timeout:
        raise BusyError("`mobility serve` is already running in this workspace.") from None
    address_file(workspace).unlink(missing_ok=True)  # left by one that was killed
    try:
        yield
    finally:
        address_file(workspace).unlink(missing_ok=True)
        lock.release()


@contextmanager
def _own_prefect(workspace: Workspace, host: str, port: int) -> Iterator[Server]:
    lock = server_lock(workspace)
    if not try_lock(lock):
        log.warning("Waiting for `mobility retrain` to end.")
        lock.acquire()
    try:
        with prefect_server(workspace, host, port, attended=True) as server:
            yield server
    finally:
        lock.release()


def _name_on_team_server(workspace: Workspace) -> str:
    """Of the deployments, which lie beside those of other workspaces there."""
    return re.sub(r"[^\w.-]+", "-", workspace.params.registry.prefix + workspace.root.name)


def _timezone(workspace: Workspace) -> str:
    """Of the schedules: the one that is set, or else the one that the last run found, or else UTC."""
    settled_input = workspace.records / "input.json"
    found = read_json(settled_input)["timezone"] if settled_input.is_file() else None
    return workspace.params.input.timezone or found or "UTC"


def _mlflow_links(workspace: Workspace, url: str) -> dict[str, str]:
    """To each task's runs, and to the registry. Experiments are made now, so that the links hold before a first run."""
    from mlflow.exceptions import MlflowException

    from flows.registry.runs import experiment_id

    address = without_password(url)
    links = {}
    try:
        with _few_mlflow_retries():
            client = store.connect(workspace)
            for task in tasks(workspace):
                experiment = experiment_id(client, workspace, task.name)
                metrics = _TRANSLATION_METRICS if task.pair else _NEXT_LOCATION_METRICS
                mlflow_internals.save_comparison_view(client, experiment, metrics)
                links[f"MLflow, {task.name}"] = mlflow_internals.comparison_page(address, experiment)
    except MlflowException:  # its text may hold a password
        raise MobilityError(f"MLflow at {address} cannot be used. Check its address and your credentials.") from None
    links["MLflow, registry"] = mlflow_internals.registry_page(address)
    has_pages = url.startswith("http")  # or else it is the address of a database
    return links if has_pages else {}


@contextmanager
def _few_mlflow_retries() -> Iterator[None]:
    """With MLflow's default, a wrong address takes minutes to show."""
    if _RETRIES_VARIABLE in os.environ:
        yield
        return
    os.environ[_RETRIES_VARIABLE] = "1"
    try:
        yield
    finally:
        del os.environ[_RETRIES_VARIABLE]


def _announce(
    workspace: Workspace,
    prefect_api: str,
    crons: Mapping[str, str],
    mlflow_links: Mapping[str, str],
    deployment_ids: Mapping[str, UUID],
) -> None:
    from prefect.settings import get_current_settings

    prefect_ui = without_password(get_current_settings().ui_url or prefect_api)
    links = {"Prefect, all runs": f"{prefect_ui}/runs"}
    for flow, deployment_id in deployment_ids.items():
        links[f"Prefect, {flow} ({crons[flow]})"] = f"{prefect_ui}/deployments/deployment/{deployment_id}"
    links |= mlflow_links
    links["Inbox"] = str(inbox_folder(workspace))
    print(f"{tabulate(links.items(), tablefmt='plain')}\nServing. Ctrl-C stops.", flush=True)

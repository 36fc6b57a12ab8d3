"""`mobility retrain`: one run of the flow, on the team's server, that of `mobility serve`, or one started for it."""

import logging
import os
import signal
import sys
import time
from contextlib import suppress

from filelock import FileLock

from flows.orchestration.connection import address_file, reaching_prefect, server_lock, team_prefect, use_prefect_server
from flows.orchestration.servers import LOOPBACK, free_port, prefect_server
from flows.orchestration.tether import exit_status_of_signal
from flows.workspace.locking import is_serving, try_lock
from flows.workspace.paths import Workspace

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


def retrain_once(workspace: Workspace) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(exit_status_of_signal(number)))
    os.chdir(workspace.root)
    lock = server_lock(workspace)
    try:
        if api_url := team_prefect() or _join_serve_or_take_lock(workspace, lock):
            use_prefect_server(workspace, api_url)
            with reaching_prefect():
                _run_flow()
        else:
            _run_on_own_server(workspace)
    finally:
        lock.release()


def _join_serve_or_take_lock(workspace: Workspace, lock: FileLock) -> str | None:
    """The API of a running `mobility serve`; or None, with the lock that gives the right to start a server."""
    has_said_so = False
    while True:
        if is_serving(workspace):
            with suppress(FileNotFoundError):
                return address_file(workspace).read_text(encoding="utf-8")
            reason = "Waiting for `mobility serve` to start."
        elif try_lock(lock):
            return None
        else:
            reason = "Waiting for another run to end."
        if not has_said_so:
            log.warning(reason)
            has_said_so = True
        time.sleep(_POLL_SECONDS)


def _run_on_own_server(workspace: Workspace) -> None:
    """The server only records the run, for the next `mobility serve` to show."""
    with prefect_server(workspace, LOOPBACK, free_port(), attended=False) as server:
        use_prefect_server(workspace, f"{server.url}/api")
        os.environ["PREFECT_UI_URL"] = ""  # there is none to link to
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        from flows.orchestration.deployments import recover_server

        server.wait()
        with reaching_prefect():
            recover_server()
            try:
                _run_flow()
            finally:  # send the last logs and events while there is a server to take them
                APILogWorker.drain_all()
                EventsWorker.drain_all()


def _run_flow() -> None:
    """Raises the error that the run failed with."""
    from flows.orchestration.retrain import retrain

    retrain(return_state=True).result()

"""Pointing this process at a Prefect server.

Prefect reads its settings when it is imported, so a command imports it only after `use_prefect_server`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies_environment

from filelock import FileLock

from flows.orchestration.servers import LOOPBACK, prefect_home
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError
from mobility_core.remote import without_password

_API_VARIABLE = "PREFECT_API_URL"


def team_prefect() -> str | None:
    """The API of the team's server, if there is one. Ask before `use_prefect_server`."""
    return os.environ.get(_API_VARIABLE) or None


def server_lock(workspace: Workspace) -> FileLock:
    """Held by whoever runs the workspace's own Prefect server."""
    return FileLock(workspace.state / "prefect.lock")


def address_file(workspace: Workspace) -> Path:
    """Where `mobility serve` writes the API that it uses, once that answers."""
    return workspace.state / "prefect.url"


def use_prefect_server(workspace: Workspace, api_url: str) -> None:
    os.environ[_API_VARIABLE] = api_url
    os.environ["PREFECT_HOME"] = str(prefect_home(workspace))
    unproxied = getproxies_environment().get("no", "")
    if unproxied != "*":  # a company's proxy cannot reach our loopback
        with_loopback = f"{unproxied},{LOOPBACK}" if unproxied else LOOPBACK
        os.environ["no_proxy"] = with_loopback
        os.environ["NO_PROXY"] = with_loopback


@contextmanager
def reaching_prefect() -> Iterator[None]:
    """Check that the server answers, and turn a failure to reach it within the block into a plain message."""
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.api_version()
        yield
    except httpx.HTTPError as error:
        cause = error.response.reason_phrase if isinstance(error, httpx.HTTPStatusError) else error
        address = without_password(os.environ[_API_VARIABLE])
        raise MobilityError(f"The Prefect server at {address} cannot be used: {cause}.") from None

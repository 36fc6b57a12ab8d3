"""Starting the workspace's own Prefect and MLflow servers."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flows.orchestration.tether import PYTHON_MODULE, tethered
from flows.registry import store
from flows.workspace.paths import TEMPLATE, Workspace
from mobility_core.errors import MobilityError, SettingsError

LOOPBACK = "127.0.0.1"
_START_SECONDS = 300
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: "subprocess.Popen[str]"
    log: Path

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def check(self) -> None:
        if self.process.poll() is not None:
            raise MobilityError(f"The {self.name} server has stopped. Its log is {self.log}.")

    def wait(self) -> None:
        """Wait until it takes connections."""
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, self.port)) == 0:
                    return
            time.sleep(_POLL_SECONDS)
        raise MobilityError(f"The {self.name} server did not start in {_START_SECONDS} s. Its log is {self.log}.")


def free_port(host: str = LOOPBACK, port: int = 0, option: str = "port") -> int:
    """This port if it is free, or with 0 any that is. `option` is how the user chooses another."""
    try:
        with socket.create_server((host, port)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "no such port"
        raise SettingsError(f"Port {port} of {host} cannot be used: {cause}. Choose another with {option}.") from None


def prefect_home(workspace: Workspace) -> Path:
    home = workspace.state / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    return home


@contextmanager
def prefect_server(workspace: Workspace, host: str, port: int, attended: bool) -> Iterator[Server]:
    """Unless `attended`, it only records: it has no UI and schedules nothing."""
    home = prefect_home(workspace)
    # The user's own Prefect settings may name another database.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment = inherited | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{LOOPBACK}:{port}",
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": str(attended),
        "PREFECT_SERVER_UI_ENABLED": str(attended),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # by default it writes into the installed package
    }
    command = ["uvicorn", "--factory", "flows.orchestration.prefect_app:app", "--no-access-log"]
    with _started("Prefect", command, workspace, host, port, cwd=home, env=environment) as server:
        yield server


@contextmanager
def mlflow_server(workspace: Workspace, host: str, port: int) -> Iterator[Server]:
    own_settings = workspace.root / "mlflow" / "server.env"
    settings = own_settings if own_settings.is_file() else TEMPLATE / "mlflow" / "server.env"
    command = ["mlflow", "--env-file", str(settings), "server", "--workers", "1"]
    command += ["--backend-store-uri", store.prepare_store(workspace), "--uvicorn-opts", "--no-access-log"]
    command += ["--artifacts-destination", store.artifact_root(workspace)]
    with _started("MLflow", command, workspace, host, port, cwd=workspace.state, env=os.environ) as server:
        yield server


@contextmanager
def _started(
    name: str, command: Sequence[str], workspace: Workspace, host: str, port: int, *, cwd: Path, env: Mapping[str, str]
) -> Iterator[Server]:
    log = workspace.state / f"{name.lower()}.log"
    whole_command = [*PYTHON_MODULE, *command, "--host", host, f"--port={port}"]
    with log.open("wb") as output, tethered(whole_command, cwd=cwd, env=env, stdout=output) as process:
        yield Server(name, port, process, log)

"""Shards on a Dask cluster whose workers share this machine's file system."""

import atexit
import hashlib
import io
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from mobility_core.errors import MobilityError, SettingsError

CONNECT_SECONDS = 5
WORKER_SECONDS = 20  # how long the cluster may be without a worker
_PATHS_CHECKED = 32


class ClusterError(MobilityError):
    """The cluster is not there now. A later try may find it."""

    exit_status = 69


def map_on_cluster(address: str, function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
    """The results in order. Dask runs a shard again if its worker dies."""
    client, paths = _client(address), dict[Path, None]()
    job, inputs = _pack(function, paths), [_pack(shard, paths) for shard in shards]
    _await_workers(client, address)
    _check_workers(client, [str(path) for path in paths if path.exists()][:_PATHS_CHECKED])
    shared = client.submit(bytes, job, pure=False)  # a task, unlike scattered data, survives the loss of a worker
    futures = deque(client.submit(_call, shared, shard, pure=False) for shard in inputs)
    try:
        while futures:
            yield _result(client, address, futures[0])
            futures.popleft()
    finally:
        client.cancel(list(futures))


@cache
def code_version() -> str:
    """A hash of the library's source."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


@cache
def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError(
            'DASK_SCHEDULER_ADDRESS is set, but Dask is not installed. Unset it, or run `pip install ".[dask]"`.'
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start it, or correct or unset DASK_SCHEDULER_ADDRESS."
        ) from None
    atexit.register(client.close)
    return client


def _pack(value: Any, paths: dict[Path, None]) -> bytes:
    """Pickle a value, and add every path in it to `paths`."""

    class Packer(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Path):
                paths[part] = None
            return NotImplemented

    packed = io.BytesIO()
    Packer(packed, pickle.HIGHEST_PROTOCOL).dump(value)
    return packed.getvalue()


def _call(function: bytes, shard: bytes) -> Any:
    return pickle.loads(function)(pickle.loads(shard))


def _await_workers(client: Any, address: str) -> None:
    deadline = time.monotonic() + WORKER_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise ClusterError(f"The Dask scheduler at {address} has no worker. Start one: `dask worker {address}`.")
        time.sleep(0.2)


def _check_workers(client: Any, paths: list[str]) -> None:
    def look() -> tuple[str, list[str]]:  # sent whole, so it also runs where the library is missing
        try:
            from mobility_core.execution.cluster import code_version

            version = code_version()
        except ImportError:
            version = "none"
        return version, [path for path in paths if not Path(path).exists()]

    for worker, answer in client.run(look, on_error="return").items():
        if isinstance(answer, OSError):  # it has just died, and its shards will go to the others
            continue
        version, missing = ("unknown", []) if isinstance(answer, Exception) else answer
        if version != code_version():
            raise SettingsError(
                f"The Dask worker {worker} has another version of mobility-core ({version}, not {code_version()}). "
                "Install the same one there, and restart the worker."
            )
        if missing:
            raise SettingsError(
                f"The Dask worker {worker} cannot see {missing[0]}. Mount the workspace and the input on every "
                "worker, at the same path as here."
            )


def _result(client: Any, address: str, future: Any) -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    while True:
        try:
            return future.result(timeout=CONNECT_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
            _await_workers(client, address)
        except KilledWorker:
            raise ClusterError(
                "Several Dask workers died on one shard. Give them more memory, or raise MOBILITY_SHARDS."
            ) from None
        except CancelledError:
            raise ClusterError(f"The Dask scheduler at {address} went away. Start it, and run again.") from None

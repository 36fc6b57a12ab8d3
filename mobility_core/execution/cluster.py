"""Shards on a Dask cluster whose workers share this machine's file system."""

import atexit
import io
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from pathlib import Path
from typing import Any

from mobility_core.errors import MobilityError, SettingsError
from mobility_core.source_code import fingerprint

CONNECT_SECONDS = 5
WORKER_SECONDS = 20  # how long the cluster may be without a worker
_POLL_SECONDS = 0.2
_PATHS_CHECKED = 32  # enough to tell that a worker lacks a mount


class ClusterError(MobilityError):
    """The cluster is not there now. A later try may find it."""

    exit_status = 69


def map_on_cluster(address: str, function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
    """The results in order. Dask runs a shard again if its worker dies."""
    client = _client(address)
    paths: list[Path] = []
    pickled_function = _pickle(function, paths)
    pickled_shards = [_pickle(shard, paths) for shard in shards]
    existing_paths = [str(path) for path in dict.fromkeys(paths) if path.exists()]
    _await_workers(client, address)
    _check_workers(client, existing_paths[:_PATHS_CHECKED])

    # The function is sent once, as a task: unlike scattered data, a task survives the loss of a worker.
    shared_function = client.submit(bytes, pickled_function, pure=False)
    futures = deque(client.submit(_call, shared_function, shard, pure=False) for shard in pickled_shards)
    try:
        while futures:
            yield _result(client, address, futures[0])
            futures.popleft()
    finally:
        client.cancel(list(futures))


def code_version() -> str:
    """Stands for all the library's code."""
    return fingerprint("mobility_core")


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


def _pickle(value: Any, paths: list[Path]) -> bytes:
    """Pickle a value, and append every path in it to `paths`."""

    class PathFinder(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Path):
                paths.append(part)
            return NotImplemented

    pickled = io.BytesIO()
    PathFinder(pickled, pickle.HIGHEST_PROTOCOL).dump(value)
    return pickled.getvalue()


def _call(pickled_function: bytes, pickled_shard: bytes) -> Any:
    function = pickle.loads(pickled_function)
    return function(pickle.loads(pickled_shard))


def _await_workers(client: Any, address: str) -> None:
    deadline = time.monotonic() + WORKER_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise ClusterError(f"The Dask scheduler at {address} has no worker. Start one: `dask worker {address}`.")
        time.sleep(_POLL_SECONDS)


def _check_workers(client: Any, paths: list[str]) -> None:
    """Refuse a cluster in which a worker has other code, or cannot see one of these paths."""

    def inspect_worker() -> dict[str, Any]:
        """A nested function is sent with its code, so it also runs where the library is missing."""
        try:
            from mobility_core.execution.cluster import code_version

            version = code_version()
        except ImportError:
            version = "none"
        return {"version": version, "missing": [path for path in paths if not Path(path).exists()]}

    for worker, answer in client.run(inspect_worker, on_error="return").items():
        if isinstance(answer, OSError):  # it has just died, and its shards will go to the others
            continue
        version = "unknown" if isinstance(answer, Exception) else answer["version"]
        if version != code_version():
            raise SettingsError(
                f"The Dask worker {worker} has another version of mobility-core ({version}, not {code_version()}). "
                "Install the same one there, and restart the worker."
            )
        if missing := answer["missing"]:
            raise SettingsError(
                f"The Dask worker {worker} cannot see {missing[0]}. Mount the workspace and the input on every "
                "worker, at the same path as here."
            )


def _result(client: Any, address: str, future: Any) -> Any:
    """Wait for a shard for as long as the cluster has workers."""
    from distributed import KilledWorker

    while True:
        try:
            return future.result(timeout=CONNECT_SECONDS)
        except TimeoutError:
            if future.status == "error":  # the shard's own function raised it
                raise
            _await_workers(client, address)
        except KilledWorker:
            raise ClusterError(
                "Several Dask workers died on one shard. Give them more memory, or raise MOBILITY_SHARDS."
            ) from None
        except CancelledError:
            raise ClusterError(f"The Dask scheduler at {address} went away. Start it, and run again.") from None

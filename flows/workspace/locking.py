"""One run at a time in a workspace.

Two runs of `dvc repro` exclude each other through DVC's own locks, since one's first stage writes what all the
other's stages read. Whatever spans several DVC commands holds the lock here, which that first stage respects.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError

log = logging.getLogger(__name__)

LOCK_HELD_VARIABLE = "MOBILITY_LOCK_HELD"  # set for the commands that the holder of the lock starts


class BusyError(MobilityError):
    """Another run has the workspace."""

    exit_status = 75


@contextmanager
def lock_workspace(workspace: Workspace, wait: bool = True, say: Callable[[str], None] = log.warning) -> Iterator[None]:
    """Hold the workspace. The system frees the lock when the process ends, however it ends."""
    if os.environ.get(LOCK_HELD_VARIABLE):
        yield
        return
    lock = FileLock(workspace.state / "run.lock")
    if not try_lock(lock):
        if not wait:
            raise BusyError("Another run is using this workspace. Try again when it has ended.")
        say("Waiting for another run in this workspace to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def serve_lock(workspace: Workspace) -> FileLock:
    """Held by `mobility serve` for as long as it runs."""
    return FileLock(workspace.state / "serve.lock")


def is_serving(workspace: Workspace) -> bool:
    lock = serve_lock(workspace)
    was_free = try_lock(lock)
    lock.release()
    return not was_free


def try_lock(lock: FileLock) -> bool:
    """Take a lock if it is free, and tell whether it was."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True

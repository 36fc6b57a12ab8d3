"""One run at a time in a workspace.

Two runs of `dvc repro` exclude each other through DVC's own locks, since one's first stage writes what all the
other's stages read. Whatever spans several DVC commands holds the lock here, which that first stage respects.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError

HOLDER = "MOBILITY_LOCK_HELD"  # set for the commands that the holder of the lock starts


class BusyError(MobilityError):
    """Another run has the workspace."""

    exit_status = 75


@contextmanager
def exclusive(workspace: Workspace, wait: bool = True) -> Iterator[None]:
    """Hold the workspace. The system frees the lock when the process ends, however it ends."""
    from filelock import FileLock, Timeout

    if os.environ.get(HOLDER):
        yield
        return
    lock = FileLock(workspace.state / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise BusyError("Another run is using this workspace. Try again when it has ended.") from None
        logging.getLogger(__name__).warning("Waiting for another run in this workspace to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def end_with_parent() -> None:
    """Stop this process when the one that started it is killed, so that no orphan writes beside the next run."""
    import psutil

    line = [psutil.Process()]
    # DVC starts a stage through a shell. Bash gives way to the command, but dash stays between the two.
    if (parent := line[0].parent()) and "-c mobility stage " in " ".join(parent.as_dict(["cmdline"], "")["cmdline"]):
        line.append(parent)
    parents = [process.ppid() for process in line]

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while [process.ppid() for process in line] == parents:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

"""The progress bar of a fit."""

import sys
import threading

from tqdm import tqdm

_TERMINAL_REFRESH_SECONDS = 0.2
_LOG_REFRESH_SECONDS = 10  # seldom, since a log keeps every drawing


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A tqdm bar that leaves its process as it was.

    A plain one starts a monitor thread that never ends. It also makes a multiprocessing lock, after which the program
    can no longer choose how to start its processes.
    """

    monitor_interval = 0
    _lock = threading.RLock()


def progress_bar(name: str, batches: int, batches_done: int) -> ProgressBar:
    """A bar on standard error that counts batches."""
    refresh_seconds = _TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else _LOG_REFRESH_SECONDS
    return ProgressBar(desc=name, total=batches, initial=batches_done, mininterval=refresh_seconds, miniters=1)

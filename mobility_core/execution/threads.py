"""Using every core of one machine. Arrow and NumPy release the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from mobility_core.errors import SettingsError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_DEFAULT_THREADS = 8  # each thread holds a chunk or a shard in memory


def requested_threads() -> int | None:
    """The number in `MOBILITY_THREADS`, if that is set."""
    text = os.environ.get("MOBILITY_THREADS", "").strip()
    if not text:
        return None
    if not text.isdecimal() or int(text) < 1:
        raise SettingsError(f"MOBILITY_THREADS cannot be {text!r}. Set it to a whole number from 1, or unset it.")
    return int(text)


def thread_count() -> int:
    """How many chunks or shards are worked on at once."""
    return requested_threads() or min(pa.cpu_count(), _MAX_DEFAULT_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order. Items are drawn only as threads become free, which bounds the memory."""
    threads = thread_count()
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

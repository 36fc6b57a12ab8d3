"""Using every core of one machine. Arrow and NumPy release the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Each thread holds a chunk or a shard, so there are at most eight unless `MOBILITY_THREADS` says so."""
    return max(1, int(os.environ.get("MOBILITY_THREADS") or min(pa.cpu_count(), 8)))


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

"""Running one function over every shard."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

Shard = TypeVar("Shard")
Result = TypeVar("Result")


def shard_files(folder: Path) -> list[Path]:
    """The shards of a table. All the rows of a user are in one of them."""
    return sorted(folder.glob("part-*.parquet"))


def shard_name(number: int) -> str:
    return f"part-{number:05d}.parquet"


def map_shards(function: Callable[[Shard], Result], shards: Sequence[Shard], threads: bool = True) -> Iterator[Result]:
    """The results in the order of the shards, from this process or from the cluster at DASK_SCHEDULER_ADDRESS.

    `function` may run on another machine. So it must be a module's function or a `partial` of one, take absolute
    paths and small tables, return a small result, and be safe to run twice.

    Without a cluster, each thread works on a shard. Pass `threads=False` for a function that uses every core itself,
    and the shards are worked on one at a time.
    """
    scheduler_address = os.environ.get("DASK_SCHEDULER_ADDRESS")
    if scheduler_address:
        from mobility_core.execution.cluster import map_on_cluster

        return map_on_cluster(scheduler_address, function, shards)
    if threads:
        from mobility_core.execution.threads import in_threads

        return in_threads(function, shards)
    return map(function, shards)

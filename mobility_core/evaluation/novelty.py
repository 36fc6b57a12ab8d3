"""Which windows occur in training. The set of them stays on disk, as it grows with the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import NOT_FOUND, Bools, Hashes, Ints, find_sorted, hash_rows
from mobility_core.execution.shards import map_shards
from mobility_core.files import scratch_folder
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN

_WINDOWS_A_BUCKET = 8_000_000  # sorted at once, which takes 64 MB


@dataclass(frozen=True)
class TrainingWindows:
    """The hashes of the training windows. Each bucket is a sorted file that holds one range of hashes."""

    folder: Path
    buckets: int

    def contain(self, windows: Ints) -> Bools:
        """Whether each of the (n, width) windows occurs in training."""
        hashes = hash_rows(windows)
        bucket = self.bucket_of(hashes)
        found = np.zeros(len(hashes), bool)
        for number in np.unique(bucket):
            stored = np.load(self.file(number), mmap_mode="r")
            in_bucket = bucket == number
            found[in_bucket] = find_sorted(stored, hashes[in_bucket]) != NOT_FOUND
        return found

    def file(self, bucket: int) -> Path:
        return self.folder / f"{bucket}.npy"

    @property
    def lowest_hashes(self) -> Hashes:
        """(buckets,) where the range of each bucket starts. The ranges are equally wide."""
        width = np.iinfo(np.uint64).max // self.buckets
        return np.array([number * width for number in range(self.buckets)], np.uint64)

    def bucket_of(self, hashes: Hashes) -> Ints:
        return np.searchsorted(self.lowest_hashes, hashes, side="right") - 1


class _HashedShard(NamedTuple):
    file: Path  # the sorted hashes of a shard's training windows
    offsets: Ints  # (buckets + 1,) bucket b holds the file's hashes offsets[b]:offsets[b + 1]


@contextmanager
def training_windows(dataset: Dataset) -> Iterator[TrainingWindows]:
    """The files lie in the data set's folder, where every worker can read them, until the block ends."""
    buckets = 1 + dataset.summary["examples"]["train"] // _WINDOWS_A_BUCKET
    with scratch_folder("windows", dataset.folder) as folder:
        windows = TrainingWindows(folder, buckets)
        shards = list(map_shards(partial(_hash_shard, windows, dataset.domain), dataset.shards))
        list(map_shards(partial(_write_bucket, windows, shards), range(buckets)))
        yield windows


def _hash_shard(windows: TrainingWindows, domain: Domain, shard: Path) -> _HashedShard:
    traces = read_traces(shard, domain, within=False)
    last = traces.examples(domain.window, TRAIN)
    hashes = np.sort(hash_rows(traces.windows(last, domain.window)))
    file = windows.folder / f"{shard.stem}.npy"
    np.save(file, hashes)
    bucket_starts = np.searchsorted(hashes, windows.lowest_hashes)
    return _HashedShard(file, offsets=np.append(bucket_starts, len(hashes)))


def _write_bucket(windows: TrainingWindows, shards: list[_HashedShard], bucket: int) -> None:
    pieces = []
    for shard in shards:
        hashes = np.load(shard.file, mmap_mode="r")
        pieces.append(hashes[shard.offsets[bucket] : shard.offsets[bucket + 1]])
    np.save(windows.file(bucket), np.sort(np.concatenate(pieces)))

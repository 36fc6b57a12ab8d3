"""Which windows occur in training. The set of them stays on disk, as it grows with the data."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mobility_core.arrays import Array, Bools, Ints, find_sorted, hash_rows
from mobility_core.execution.shards import map_shards
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN

_WINDOWS_A_BUCKET = 8_000_000


@dataclass(frozen=True)
class TrainingWindows:
    """Sorted hashes, in buckets by their leading bits."""

    folder: Path
    buckets: int

    def contain(self, windows: Ints) -> Bools:
        hashes = hash_rows(windows)
        bucket, found = self.bucket(hashes), np.zeros(len(hashes), bool)
        for number in np.unique(bucket):
            stored = np.load(self.folder / f"{number}.npy", mmap_mode="r")
            found[bucket == number] = find_sorted(stored, hashes[bucket == number]) >= 0
        return found

    def bucket(self, hashes: Array) -> Ints:
        return ((hashes >> 32) * self.buckets >> 32).astype(np.int64)


@contextmanager
def training_windows(dataset: Dataset) -> Iterator[TrainingWindows]:
    with tempfile.TemporaryDirectory(prefix=".windows-", dir=dataset.folder) as folder:
        windows = TrainingWindows(Path(folder), 1 + dataset.summary["examples"]["train"] // _WINDOWS_A_BUCKET)
        files = list(map_shards(partial(_hash_shard, windows, dataset.domain), dataset.shards))
        list(map_shards(partial(_merge_bucket, windows, files), range(windows.buckets)))
        yield windows


def _hash_shard(windows: TrainingWindows, domain: Domain, shard: Path) -> tuple[Path, Ints]:
    traces, file = read_traces(shard, domain, within=False), windows.folder / f"{shard.stem}.npy"
    hashes = np.sort(hash_rows(traces.windows(traces.examples(domain.window, TRAIN), domain.window)))
    np.save(file, hashes)
    return file, np.searchsorted(windows.bucket(hashes), np.arange(windows.buckets + 1))


def _merge_bucket(windows: TrainingWindows, files: list[tuple[Path, Ints]], number: int) -> None:
    pieces = [np.load(file, mmap_mode="r")[bounds[number] : bounds[number + 1]] for file, bounds in files]
    np.save(windows.folder / f"{number}.npy", np.sort(np.concatenate(pieces)))

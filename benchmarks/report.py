"""Time the report stage at the papers' scale: `python benchmarks/report.py WORKSPACE`.

A copy of the built workspace keeps its results, and gets random sequences over 5,900 towns of Italy.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.execution.shards import shard_name
from mobility_core.files import remove, write_json
from mobility_core.traces.dataset import Dataset

LOCATIONS, GROUPS, TRIP_STEPS, SHARD_STEPS = 5900, 60, 40, 2_000_000


def enlarge(data: Path, steps: int) -> None:
    """Popularity falls as one over the rank, for groups and locations. A visitor moves at every other step."""
    dataset, random = Dataset(data), np.random.default_rng(0)
    known = sorted(dataset.summary["groups"], key=dataset.summary["groups"].get, reverse=True)
    groups = [*known, *(f"G{number}" for number in range(len(known), GROUPS))]
    popular, large = (1 / (np.arange(size) + offset) for size, offset in ((LOCATIONS, 5), (len(groups), 2)))
    popular, large = popular / popular.sum(), large / large.sum()
    remove(data / "sequences")
    (data / "sequences").mkdir()
    for shard, first in enumerate(range(0, steps, SHARD_STEPS)):
        trips = min(SHARD_STEPS, steps - first) // TRIP_STEPS
        trip = np.repeat(np.arange(trips), TRIP_STEPS)
        step = dataset.summary["steps"][0] + random.integers(5000, size=(trips, 1)) + np.arange(TRIP_STEPS)
        columns = {
            "user": random.integers(2**62, size=trips)[trip],
            "trip": np.zeros(len(trip), np.int32),
            "time": dataset.domain.clock.start(step.ravel()),
            "location": np.repeat(random.choice(LOCATIONS, len(trip) // 2, p=popular), 2).astype(np.int32),
            "group": pa.array(groups).take(random.choice(len(groups), trips, p=large)[trip]),
            "split": pa.repeat("train", len(trip)),
        }
        pq.write_table(pa.table(columns), data / "sequences" / shard_name(shard), compression="zstd")
    with (files("mobility_core.records.simulator") / "towns.csv").open() as towns:
        locations = pd.read_csv(towns, nrows=LOCATIONS)[["lat", "lon"]].rename_axis("location").reset_index()
    events = (popular * steps).astype(int)
    locations.assign(events=events, users=events // 2).to_parquet(data / "locations.parquet")
    users = dict(sorted(zip(groups, (large * steps / TRIP_STEPS).astype(int).tolist(), strict=True)))
    write_json(data / "dataset.json", dataset.summary | {"groups": users})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--steps", type=int, default=60_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(
            arguments.workspace, Path(folder) / "copy", ignore=shutil.ignore_patterns(".venv", ".dvc")
        )
        enlarge(copy / "data", arguments.steps)
        local = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "flows", "stage", "report"], cwd=copy, env=local, check=True)
        seconds, used = time.perf_counter() - started, os.times()
        print(
            f"{arguments.steps:,} steps at {LOCATIONS:,} locations: {seconds:.1f} s, "
            f"{used.children_user + used.children_system:.1f} CPU s, "
            f"a page of {(copy / 'reports' / 'index.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()

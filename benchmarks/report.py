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

from mobility_core.arrays import Floats
from mobility_core.execution.shards import shard_name
from mobility_core.files import remove, write_json
from mobility_core.traces.dataset import Dataset

LOCATIONS = 5900
GROUPS = 60
STEPS_A_TRIP = 40
STEPS_A_STAY = 2
STEPS_A_SHARD = 2_000_000
PERIOD_STEPS = 5000  # over which the trips start


def popularity(size: int, offset: int) -> Floats:
    """(size,) shares that fall as one over the rank. A larger offset makes the first few more alike."""
    weights = 1 / (np.arange(size) + offset)
    return weights / weights.sum()


LOCATION_SHARES = popularity(LOCATIONS, offset=5)


def enlarge(data: Path, steps: int) -> None:
    """Replace the sequences, the locations and the groups' sizes in a data folder."""
    dataset = Dataset(data)
    sizes = dataset.summary["groups"]
    known_groups = sorted(sizes, key=sizes.get, reverse=True)
    groups = known_groups + [f"G{number}" for number in range(len(known_groups), GROUPS)]
    group_shares = pd.Series(popularity(len(groups), offset=2), index=groups)

    random = np.random.default_rng(0)
    remove(data / "sequences")
    (data / "sequences").mkdir()
    for shard, steps_before in enumerate(range(0, steps, STEPS_A_SHARD)):
        trips = min(STEPS_A_SHARD, steps - steps_before) // STEPS_A_TRIP
        table = random_trips(dataset, trips, group_shares, random)
        pq.write_table(table, data / "sequences" / shard_name(shard), compression="zstd")

    towns_as_locations(steps).to_parquet(data / "locations.parquet")
    users = (group_shares * steps / STEPS_A_TRIP).astype(int).sort_index()
    write_json(data / "dataset.json", dataset.summary | {"groups": users.to_dict()})


def random_trips(dataset: Dataset, trips: int, group_shares: pd.Series, random: np.random.Generator) -> pa.Table:
    """One shard of sequences, with a trip for each user."""
    rows = trips * STEPS_A_TRIP
    first_steps = min(dataset.summary["steps"]) + random.integers(PERIOD_STEPS, size=trips)
    steps = first_steps[:, None] + np.arange(STEPS_A_TRIP)
    users = random.integers(2**62, size=trips)
    stays = random.choice(LOCATIONS, rows // STEPS_A_STAY, p=LOCATION_SHARES)
    groups = random.choice(len(group_shares), trips, p=group_shares)
    return pa.table(
        {
            "user": np.repeat(users, STEPS_A_TRIP),
            "trip": np.zeros(rows, np.int32),
            "time": dataset.domain.clock.start(steps.ravel()),
            "location": np.repeat(stays, STEPS_A_STAY).astype(np.int32),
            "group": pa.array(list(group_shares.index)).take(np.repeat(groups, STEPS_A_TRIP)),
            "split": pa.repeat("train", rows),
        }
    )


def towns_as_locations(steps: int) -> pd.DataFrame:
    with (files("mobility_core.records.simulator") / "towns.csv").open() as file:
        towns = pd.read_csv(file, nrows=LOCATIONS)
    locations = towns[["lat", "lon"]].rename_axis("location").reset_index()
    events = (LOCATION_SHARES * steps).astype(int)
    return locations.assign(events=events, users=events // STEPS_A_STAY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--steps", type=int, default=60_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy"
        shutil.copytree(arguments.workspace, copy, ignore=shutil.ignore_patterns(".venv", ".dvc"))
        enlarge(copy / "data", arguments.steps)

        # The stage attaches the page to a run, which must be in the copy's own store and on no team's server.
        environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "flows", "stage", "report"], cwd=copy, env=environment, check=True)
        seconds = time.perf_counter() - started
        times = os.times()
        cpu_seconds = times.children_user + times.children_system
        megabytes = (copy / "reports" / "index.html").stat().st_size / 1e6
    print(
        f"{arguments.steps:,} steps at {LOCATIONS:,} locations: {seconds:.1f} s, {cpu_seconds:.1f} CPU s, "
        f"a page of {megabytes:.1f} MB"
    )


if __name__ == "__main__":
    main()

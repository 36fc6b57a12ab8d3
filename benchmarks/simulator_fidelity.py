"""Put a simulation through the default pipeline and print its figures beside the next-location paper's."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.models.ranking import best
from mobility_core.models.store import train_predictor
from mobility_core.places.geometry import travelled_km
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.simulator import write_simulation
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.discretize import discretize
from mobility_core.traces.split import SPLITS, TEST
from mobility_core.traces.traces import Queries

PAPER = {
    "locations": 5903,
    "windows a user": 13 / 1.4,
    "median km travelled": 36.1,
    "gmm accuracy": 0.4822,
    "gmm top 3": 0.6508,
    "vgmm accuracy": 0.4553,
    "vgmm top 3": 0.6445,
    "pmm accuracy": 0.3373,
    "pmm top 3": 0.3717,
}


def describe(dataset: Dataset, users: int) -> dict[str, float]:
    """The size of the data, over every split."""
    domain = dataset.domain
    distances = []
    for shard in dataset.shards:
        traces = read_traces(shard, domain)
        for split in range(len(SPLITS)):
            last = traces.examples(domain.window, split)
            windows = traces.windows(last, domain.window)
            distances.append(travelled_km(domain.points[windows]))
    km = np.concatenate(distances)
    return {"locations": domain.size, "windows a user": len(km) / users, "median km travelled": float(np.median(km))}


def score(dataset: Dataset, name: str, folder: Path) -> dict[str, float]:
    """A baseline's accuracy on the test users."""
    model = train_predictor(name, dataset, None, folder).model
    hits = []
    for shard in dataset.shards:
        traces = read_traces(shard, dataset.domain)
        last = traces.examples(dataset.domain.window, TEST)
        top_three, _ = best(model, Queries.of(traces, last), 3)
        answers = traces.location[last + 1]
        hits.append(top_three == answers[:, None])
    first, second, third = np.concatenate(hits).mean(axis=0)  # the share of the answers at each rank
    return {f"{name} accuracy": first, f"{name} top 3": first + second + third}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1_400_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    settings = Settings()
    with tempfile.TemporaryDirectory() as scratch:
        raw = Path(scratch, "raw")
        clean = Path(scratch, "clean")
        write_simulation(raw, arguments.users, arguments.seed)
        clean.mkdir()
        snapshot = Snapshot("simulated", [raw / "events"], [raw / "cells.csv"])
        validation = read_records([snapshot], clean, settings.input, settings.clean)
        dataset = discretize(clean / "events", Path(scratch, "data"), settings)
        dataset.require_examples()
        figures = {"events a user": validation.rows_read / arguments.users} | describe(dataset, arguments.users)
        for name in ("gmm", "vgmm", "pmm", "stay"):
            figures |= score(dataset, name, Path(scratch, name))
    print(f"{arguments.users:,} simulated users, seed {arguments.seed}. Rejected records: {validation.rejected}")
    table = pd.DataFrame({"simulated": figures, "paper": PAPER}).loc[list(figures)]
    print(table.to_string(float_format="{:.4g}".format, na_rep=""))


if __name__ == "__main__":
    main()

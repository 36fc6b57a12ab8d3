"""From 20 million CSV events to sequences."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.exports import init, write_csv
from benchmarks.timing import Row, command, row


def preparation(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events, cells, count = write_csv(folder / "export", 1_000 if quick else 320_000)
        workspace = init(folder, ["--events", events, "--cells", cells])
        ours = command(workspace, "dvc", "repro", "discretize")
        script = Path(__file__).with_name("rival_discretize.py")
        theirs = command(folder, sys.executable, script, events, cells, "steps.parquet")

        own = pd.read_parquet(workspace / "data" / "sequences", columns=["time", "location"])
        other = pd.read_parquet(folder / "steps.parquet", columns=["step", "location"])
        own_counts = own.groupby([own["time"].dt.tz_localize(None), "location"]).size()
        same = own_counts.to_dict() == other.groupby(["step", "location"]).size().to_dict()
        rows = [row(f"dvc repro discretize, {count:,} CSV events", ours, "one pandas script", theirs, same)]
        rows += [row(f"  of which {stage}", cost) for stage, cost in ours.stages.items()]
        if not quick:
            command(workspace, "mobility", "add", write_csv(folder / "more", 10_000, seed=1)[0])
            rows.append(row("The same after adding 10,000 users", command(workspace, "dvc", "repro", "discretize")))
    return rows

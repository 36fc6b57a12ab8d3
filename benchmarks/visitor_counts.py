"""The daily statistics at the papers' volume."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.exports import init
from benchmarks.rival_statistics import EVERYWHERE
from benchmarks.timing import Row, command, row
from mobility_core.records.simulator import write_simulation

PAPERS_USERS = 1_400_000
MEASURES = ["visitors", "nights", "same_day_visits"]
MAX_DIFFERENCE = 0.001  # of a measure's sum. Two events of one second may be taken in either order


def statistics(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export = folder / "export"
        write_simulation(export, 1_000 if quick else PAPERS_USERS, seed=0)
        files = ["--events", export / "events", "--cells", export / "cells.csv"]
        workspace = init(folder, files, "clean.max_speed_kmh=null")
        command(workspace, "dvc", "repro", "discretize")
        return compare(export, workspace)


def compare(export: Path, workspace: Path) -> list[Row]:
    ours = command(workspace, "mobility", "stats", "--out", "ours.parquet")
    script = Path(__file__).with_name("rival_statistics.py")
    inputs = [export / "events", export / "cells.csv", workspace / "data" / "locations.parquet"]
    theirs = command(workspace, sys.executable, script, *inputs, "theirs.parquet")
    same = _agree(pd.read_parquet(workspace / "ours.parquet"), pd.read_parquet(workspace / "theirs.parquet"))
    return [
        row("mobility stats", ours, "one pandas script", theirs, same),
        row("The stage: by day and month, and by group", command(workspace, "mobility", "stage", "statistics")),
    ]


def _agree(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    location = ours["location"].replace({"(all)": str(EVERYWHERE), "(others)": "-1"}).astype(int)
    ours = ours.assign(location=location, date=pd.to_datetime(ours["date"]))
    own, other = (table.set_index(["date", "location"])[MEASURES].astype(float).fillna(0) for table in (ours, theirs))
    difference = own.sub(other, fill_value=0).abs().sum()
    return bool((difference <= MAX_DIFFERENCE * other.sum()).all())

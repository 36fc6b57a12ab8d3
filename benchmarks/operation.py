"""Daily operation: whether a week costs more after a year, and how soon a delivery is answered."""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

import mobility_core as mc
from benchmarks.exports import init
from benchmarks.timing import Cost, Row, command, row
from mobility_core.records.simulator.week import START

WEEK = pd.Timedelta(weeks=1)
FIRST_DAY = pd.Timestamp(START)
WEEKS_A_SIMULATION = 2  # the simulator's season is short, so the year is made of many
WEEKS_A_CELL_TABLE = 4
TRAINING_DAYS = 56
PAIRS = "translation.pairs=[[NL, KR], [NL, DE]]"
# What the Prefect flow `score` does for a delivery.
SCORE_THE_INBOX = """
from flows.orchestration import inbox
from flows.orchestration.inbox_answers import delivery_writers
from flows.registry import scoring
from flows.workspace.paths import Workspace

workspace = Workspace.find()
ready = inbox.find_arrivals(workspace, settle_seconds=0).ready
answers = {"predictions.csv": scoring.score, "forecast.csv": scoring.forecast}
with delivery_writers(workspace, ready, answers, "latest") as writers:
    for delivery in ready:
        inbox.deliver(delivery, writers)
"""


def year(quick: bool) -> list[Row]:
    """A year of weekly snapshots. Before a week is measured, the workspace is brought up to date with the last."""
    users = 2_000 if quick else 10_000
    validated, retrained = ((2, 4), (4,)) if quick else ((2, 10, 52), (10, 52))
    models = ("models={gmm: {}}", "pair_models={}") if quick else (PAIRS,)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events, *cells = _write_week(folder, 1, users)
        workspace = init(folder, ["--events", events, *cells], f"training.days={TRAINING_DAYS}", *models)
        for week in range(2, max(validated) + 1):
            files = _write_week(folder, week, users)
            if week not in validated:
                command(workspace, "mobility", "add", *files, "--name", f"week-{week}")
                continue
            command(workspace, "dvc", "repro", *([] if week in retrained else ["validate"]))
            disk_before = _megabytes(workspace)
            adding = command(workspace, "mobility", "add", *files, "--name", f"week-{week}")
            validating = command(workspace, "dvc", "repro", "validate")
            rows.append(row(f"Week {week}: dvc repro validate", validating))
            if week in retrained:
                costs = [adding, validating, command(workspace, "dvc", "repro")]
                whole = Cost(sum(cost.seconds for cost in costs), max(cost.peak_gib for cost in costs))
                added = {"MB added": round(_megabytes(workspace) - disk_before, 1)}
                rows.append(row(f"Week {week}: add, validate and retrain", whole) | added)
    return rows


def delivery(quick: bool) -> list[Row]:
    """Ten minutes of records at midday, on top of the four weeks before. A barely trained `journey` serves."""
    events, cells = mc.simulate(2_000 if quick else 330_000)
    moment = FIRST_DAY + (2 if quick else 4) * WEEK + pd.Timedelta(hours=12)
    history = events[events["timestamp"].between(moment - 4 * WEEK, moment, inclusive="left")]
    latest = events[events["timestamp"].between(moment, moment + pd.Timedelta(minutes=10), inclusive="left")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        history.to_parquet(folder / "history.parquet")
        cells.to_csv(folder / "cells.csv", index=False)
        files = ["--events", folder / "history.parquet", "--cells", folder / "cells.csv"]
        workspace = init(folder, files, "models={gmm: {}, journey: {max_epochs: 0.02}}", "pair_models={}")
        command(workspace, "dvc", "repro", "register")
        command(workspace, "mobility", "promote", "next-location", "journey")
        (workspace / "data" / "inbox").mkdir()
        latest.to_csv(workspace / "data" / "inbox" / "latest.csv", index=False)
        cost = command(workspace, sys.executable, "-c", SCORE_THE_INBOX)
        answers = pd.read_csv(workspace / "data" / "scores" / "inbox" / "latest.csv" / "predictions.csv")
    answered = answers.loc[answers["status"] == "ok", "user_id"].nunique()
    work = (
        f"Score {answered:,} users and forecast: {len(latest):,} new events, on top of {len(history):,} of "
        f"{history['user_id'].nunique():,} users"
    )
    return [row(work, cost)]


def _write_week(folder: Path, week: int, users: int) -> list[str | Path]:
    """The arguments that add it. Every few weeks comes a cell table, in which one more antenna has moved."""
    simulation, own_week = divmod(week - 1, WEEKS_A_SIMULATION)
    events, cells = mc.simulate(users, seed=simulation)
    start = FIRST_DAY + own_week * WEEK
    events = events[events["timestamp"].between(start, start + WEEK, inclusive="left")]
    file = folder / f"week-{week}.parquet"
    events.assign(timestamp=events["timestamp"] + simulation * WEEKS_A_SIMULATION * WEEK).to_parquet(file, index=False)
    if (week - 1) % WEEKS_A_CELL_TABLE:
        return [file]
    cells.loc[: week // WEEKS_A_CELL_TABLE, "lat"] += 0.01
    cells.to_csv(folder / "cells.csv", index=False)
    return [file, "--cells", folder / "cells.csv"]


def _megabytes(folder: Path) -> float:
    sizes = [Path(parent, name).stat().st_size for parent, _, names in os.walk(folder) for name in names]
    return sum(sizes) / 1e6

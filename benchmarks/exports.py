"""Simulated records as an operator would export them, and workspaces on them."""

from pathlib import Path

from benchmarks.timing import command
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.records.simulator import write_simulation


def write_csv(folder: Path, users: int, seed: int = 0, events_a_user: int | None = None) -> tuple[Path, Path, int]:
    """One file of events in order of time, the cell table, and the number of events.

    With `events_a_user`, each trace is cut into pieces of that length, and each piece gets an id of its own.
    """
    write_simulation(folder, users, seed)
    user, events = "user_id", folder / "events.csv"
    if events_a_user:
        user += f" || '-' || ((row_number() OVER (PARTITION BY user_id ORDER BY timestamp) - 1) // {events_a_user})"
    with connect(folder) as db:
        rows = db.execute(f"""
            COPY (SELECT {user} AS user_id, strftime(timestamp::TIMESTAMP, '%Y-%m-%dT%H:%M:%SZ') AS timestamp,
                         cell_id, nationality
                  FROM {parquet(*(folder / "events").glob("*.parquet"))} e ORDER BY e.timestamp) TO {literal(events)}
        """).fetchall()[0][0]
    return events, folder / "cells.csv", rows


def init(folder: Path, source: list[str | Path], *changes: str) -> Path:
    command(folder, "mobility", "init", "workspace", *source, *(f"--set={change}" for change in changes))
    return folder / "workspace"

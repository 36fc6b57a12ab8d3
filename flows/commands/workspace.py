"""Commands that make a workspace, feed it, and show its results."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The new workspace.")],
    demo: Annotated[bool, Option("--demo", help="Start on simulated roamers in Italy.")] = False,
    events: Annotated[list[str], Option(metavar="PATH...", help="Start on these files, folders or addresses.")] = [],
    cells: Annotated[list[str], Option(metavar="PATH", help="The cell table, if the records have cell ids.")] = [],
    changes: Annotated[
        list[str],
        Option("--set", metavar="KEY=YAML", help="Change a setting, such as discretize.resolution_km=1. Repeatable."),
    ] = [],
) -> None:
    """Make a workspace, and show how a sample of the records is read."""
    from flows.workspace.scaffold import create_demo, create_workspace

    if demo == bool(events):
        raise SettingsError("Give either --events, with your records, or --demo.")
    if demo and cells:
        raise SettingsError("The demo brings its own cell table. Use --cells with --events.")
    if demo:
        create_demo(folder, changes)
    else:
        print(create_workspace(folder, events, cells, changes), end="\n\n")
    print(f"Made the workspace. Its settings are in params.yaml. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro")


def add(
    events: Annotated[list[str], Argument(metavar="[PATH]...", help="Files, folders or addresses of records.")] = [],
    cells: Annotated[list[str], Option(metavar="PATH", help="A new or changed cell table. Repeatable.")] = [],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The snapshot's name, or else today's date.")
    ] = None,
) -> None:
    """Add a snapshot of raw records, versioned by DVC."""
    from flows.workspace.snapshots import add_snapshot
    from mobility_core.remote import local_inputs

    if not events and not cells:
        raise SettingsError("Name files of records, or a cell table with --cells.")
    workspace = Workspace.find()
    with local_inputs(events, workspace.work) as event_paths, local_inputs(cells, workspace.work) as cell_paths:
        name = add_snapshot(workspace, event_paths, cell_paths, name)
    print(f"Added the snapshot {name}. Run `dvc repro`, then commit data/raw/{name}.dvc and dvc.lock.")
    if cells and workspace.params.input.timezone is None and not workspace.params.simulate:
        from flows.workspace.timezone import write_down_timezone

        if zone := write_down_timezone(workspace):
            print(f"The records lie in {zone}, which is now input.timezone in params.yaml.")


def files(
    events: Annotated[
        list[Path], Argument(metavar="[PATH]...", help="As given to the command that named a file. None: snapshots.")
    ] = [],
) -> None:
    """List the files of records: what messages call each, and its whole path, which may hold a user id."""
    from tabulate import tabulate

    from flows.workspace.snapshots import stored_snapshots
    from mobility_core.records.snapshots import Snapshot, list_snapshot

    snapshots = [Snapshot("input", events)] if events else stored_snapshots(Workspace.find())
    rows = []
    for snapshot in snapshots:
        for file in list_snapshot(snapshot).events:
            rows.append((file.name, str(file.source).encode(errors="replace").decode()))
    print(tabulate(rows, tablefmt="plain", disable_numparse=True))


def results() -> None:
    """Print the comparison tables of the last run."""
    from flows.workspace.results import results_text

    print(results_text(Workspace.find()))


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write.")],
    users: Annotated[int, Option(metavar="N", help="How many visitors.")] = 10_000,
    seed: Annotated[int, Option(metavar="S", help="Another seed gives other visitors.")] = 0,
) -> None:
    """Write simulated records: events/ and cells.csv."""
    from flows.workspace.params import Simulation
    from mobility_core.records.simulator import write_simulation

    simulation = Simulation.parse({"users": users, "seed": seed})
    events = folder / "events"
    cells = folder / "cells.csv"
    if events.exists() or cells.exists():
        raise SettingsError(f"{folder} already has events or cells.csv. Name another folder.")
    write_simulation(folder, simulation.users, simulation.seed)
    print(f"Wrote {users:,} simulated users to {events} and {cells}.")

"""The commands that delete records: each shows what would go, and asks."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from flows.erasure.plan import Plan

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
Remote = Annotated[
    bool, typer.Option("--remote", help="Also delete from the DVC remotes, after pushing the snapshots.")
]

_STILL_FOUND = 1  # the exit status of a search that finds a user
_NEXT = "Run `dvc repro`, then commit dvc.lock and data/raw, and push."


def forget(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="The users' ids, one a line. None: those who were forgotten before."),
    ] = None,
    remote: Remote = False,
    yes: Yes = False,
) -> None:
    """Erase users from the workspace, keep them out from now on, and search for what is left of them."""
    from flows.erasure.forget import plan_forget, search_for
    from flows.erasure.plan import lock_for_erasure
    from flows.erasure.searching import note_start, search_everywhere, write_receipt
    from mobility_core.erasure.id_list import read_ids

    workspace = Workspace.find()
    ids = read_ids(file, workspace.params.input) if file else []
    with lock_for_erasure(workspace, remote) as locked:
        search = search_for(locked, ids)
        print("Looking for the users' rows.", flush=True)
        plan = plan_forget(locked, search)
        _confirm(plan, yes)
        stopped_runs = note_start(locked, plan)
        plan.carry_out()
        print("Searching for what is left of the users.", flush=True)
        findings = search_everywhere(locked, plan, search, file)
        print(f"\n{write_receipt(locked, plan, search, findings, stopped_runs)}")
    if not findings.is_clean:
        raise typer.Exit(_STILL_FOUND)
    if plan.removes_anything:
        print(_NEXT)


def prune(remote: Remote = False, yes: Yes = False) -> None:
    """Delete the records that are older than retention.days, and free unused cache, versions and scores."""
    from flows.erasure.plan import lock_for_erasure
    from flows.erasure.prune import plan_prune
    from flows.registry.versions import open_registry

    workspace = Workspace.find()
    with lock_for_erasure(workspace, remote) as locked, open_registry(workspace) as registry:
        plan = plan_prune(locked, registry, datetime.now(UTC))
        _confirm(plan, yes)
        plan.carry_out()
    if plan.removes_anything:
        print(f"Done. {_NEXT}" if workspace.params.retention.days else "Done.")


def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The snapshot's name in data/raw.")],
    cells: Annotated[bool, typer.Option("--cells", help="Also remove the cell table that came with it.")] = False,
    remote: Remote = False,
    yes: Yes = False,
) -> None:
    """Take a snapshot out. The cell table that came with it stays."""
    from flows.erasure.plan import lock_for_erasure
    from flows.erasure.remove import plan_remove

    with lock_for_erasure(Workspace.find(), remote) as locked:
        plan = plan_remove(locked, name, cells)
        _confirm(plan, yes)
        plan.carry_out()
    print(f"Removed the snapshot {name}. {_NEXT}")


def _confirm(plan: "Plan", yes: bool) -> None:
    """Show the plan, and ask. With nothing to remove, its steps only finish tidying up."""
    print(f"This removes, for good:\n{plan.table}" if plan.removes_anything else "There is nothing to remove.")
    for note in plan.notes:
        print(note)
    if plan.removes_anything and not yes:
        if not sys.stdin.isatty():
            raise SettingsError("Nothing was removed, because there is no terminal to ask on. Add --yes to go ahead.")
        typer.confirm("Go ahead?", abort=True)
    sys.stdout.flush()

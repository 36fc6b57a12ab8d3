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
    from flows.erasure.plan import occupied
    from flows.erasure.searching import search_everywhere, write_receipt
    from mobility_core.erasure.id_list import read_ids

    workspace = Workspace.find()
    ids = read_ids(file, workspace.params.input) if file else []
    with occupied(workspace, remote) as site:
        search = search_for(site, ids)
        plan = plan_forget(site, search)
        if yes:  # the receipt shows the plan
            plan.carry_out()
        else:
            _carry_out(plan, yes)
        findings = search_everywhere(site, plan, search, file)
        print(f"\n{write_receipt(site, plan, search, findings)}")
    if not findings.is_clean:
        raise typer.Exit(_STILL_FOUND)
    if plan.removes_anything:
        print(_NEXT)


def prune(remote: Remote = False, yes: Yes = False) -> None:
    """Delete the records that are older than retention.days, and free unused cache, versions and scores."""
    from flows.erasure.plan import occupied
    from flows.erasure.prune import plan_prune
    from flows.registry.versions import open_registry

    workspace = Workspace.find()
    with occupied(workspace, remote) as site, open_registry(workspace) as registry:
        plan = plan_prune(site, registry, datetime.now(UTC))
        _carry_out(plan, yes)
    if plan.removes_anything:
        print(f"Done. {_NEXT}" if workspace.params.retention.days else "Done.")


def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The snapshot's name in data/raw.")],
    cells: Annotated[bool, typer.Option("--cells", help="Also remove the cell table that came with it.")] = False,
    remote: Remote = False,
    yes: Yes = False,
) -> None:
    """Take a snapshot out. The cell table that came with it stays."""
    from flows.erasure.plan import occupied
    from flows.erasure.remove import plan_remove

    with occupied(Workspace.find(), remote) as site:
        _carry_out(plan_remove(site, name, cells), yes)
    print(f"Removed the snapshot {name}. {_NEXT}")


def _carry_out(plan: "Plan", yes: bool) -> None:
    """With nothing to remove, the steps only finish tidying up."""
    print(f"This removes, for good:\n{plan.table}" if plan.removes_anything else "There is nothing to remove.")
    for note in plan.notes:
        print(note)
    if plan.removes_anything and not yes:
        if not sys.stdin.isatty():
            raise SettingsError("Nothing was removed, because there is no terminal to ask on. Add --yes to go ahead.")
        typer.confirm("Go ahead?", abort=True)
    plan.carry_out()

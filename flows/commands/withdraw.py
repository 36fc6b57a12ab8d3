"""The command that takes a delivery out of the inbox's memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from mobility_core.records.deliveries import Remembered

_LISTED_DELIVERIES = 10


def withdraw(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Its name in data/inbox. None: list those that end last.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Take a wrong delivery out of the history that answers use. Its file and its scores stay."""
    from filelock import FileLock

    from mobility_core.records.deliveries import Deliveries

    workspace = Workspace.find()
    memory = Deliveries(workspace.deliveries)
    chosen = [each for each in memory.all() if name in (None, each.name)]
    if not chosen:
        raise SettingsError("No such delivery is remembered. With no name, this command lists the latest.")
    print(_table(chosen))
    if name is not None and (yes or typer.confirm("Take these rows out?", abort=True)):
        with FileLock(workspace.inbox_lock):
            memory.withdraw(name)
        print(f"Answers no longer use {name}.")


def _table(deliveries: Sequence["Remembered"]) -> str:
    """Those with the latest rows first."""
    import pandas as pd
    from tabulate import tabulate

    rows = []
    for each in deliveries:
        last_hour = max(max(file.hours) for file in each.files)
        rows.append({"delivery": each.name, "rows": each.rows, "last hour (UTC)": pd.Timestamp(last_hour, unit="h")})
    rows.sort(key=lambda row: str(row["last hour (UTC)"]), reverse=True)
    return tabulate(rows[:_LISTED_DELIVERIES], headers="keys", disable_numparse=True)

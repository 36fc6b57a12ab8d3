"""Checks of what a command is told to read and to write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from flows.workspace.params import Params, read_changed
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError
from mobility_core.records.settings import Input
from mobility_core.remote import is_address, without_password
from mobility_core.scoring.output import ENDINGS, check_target


def requested_input(workspace: Workspace, changes: Sequence[str]) -> Input:
    """The workspace's `input` settings, after changes of the form `input.KEY=YAML`."""
    for change in changes:
        if not change.startswith(("input.", "input=")):
            raise SettingsError(f"Only input settings can be changed here, so --set {change} has no place.")
    return Params.parse(read_changed(workspace.params_file, changes)).input


def check_output(out: str | Path, others: Iterable[str | Path], endings: Sequence[str] = ENDINGS) -> None:
    """`others` are the request's other files and folders."""
    check_target(Path(without_password(out)), endings)
    for other in others:
        if _absolute(out).is_relative_to(_absolute(other)):
            raise SettingsError(
                f"The output {without_password(out)} would overwrite {without_password(other)}, or join it. "
                "Choose another file."
            )


def _absolute(name: str | Path) -> Path:
    """An address is compared as a path too, with its scheme as the first folder."""
    return Path(name) if is_address(name) else Path(name).resolve()

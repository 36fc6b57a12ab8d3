"""The hidden working folders that killed runs have left under `data/`. They may hold records."""

import os
import re
from contextlib import suppress
from pathlib import Path

from flows.workspace.paths import Workspace
from mobility_core.files import remove, remove_abandoned

# The hidden files and folders of release 0.1.0, which had no locks
_OF_THE_FIRST_RELEASE = re.compile(
    r"\.(audit|backtest|bundles|parsed|scoring|spill|windows|withheld|work)-\w{8}|\.partial-\d+-.+"
)


def remove_leftovers(workspace: Workspace) -> None:
    """Those of a run that is still going stay, so this is safe at any time."""
    for name, subfolders, files in os.walk(workspace.data):
        folder = Path(name)
        remove_abandoned(folder)
        for leftover in filter(_OF_THE_FIRST_RELEASE.fullmatch, [*subfolders, *files]):
            with suppress(OSError):  # the workspace may be read-only
                remove(folder / leftover)
        subfolders[:] = [each for each in subfolders if _is_searched(workspace, folder / each)]


def _is_searched(workspace: Workspace, folder: Path) -> bool:
    """What lies in a snapshot or in the inbox is the user's own."""
    is_users_own = folder.parent == workspace.raw or folder == workspace.data / "inbox"
    return not is_users_own and not folder.name.startswith(".")

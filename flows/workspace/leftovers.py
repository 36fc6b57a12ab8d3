"""The hidden working folders that killed runs have left under `data/`. They may hold records."""

import os
from pathlib import Path

from flows.workspace.paths import Workspace
from mobility_core.files import remove_abandoned


def remove_leftovers(workspace: Workspace) -> None:
    """Those of a run that is still going stay, so this is safe at any time."""
    users_own = (workspace.raw, workspace.data / "inbox")  # the folders inside these are the user's own
    for name, subfolders, _ in os.walk(workspace.data):
        folder = Path(name)
        remove_abandoned(folder)
        subfolders[:] = [] if folder in users_own else [each for each in subfolders if not each.startswith(".")]

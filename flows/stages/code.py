"""Fingerprint the code of every other stage. As every run begins here, it also clears up after killed ones."""

from flows.workspace.fingerprints import write_fingerprints
from flows.workspace.leftovers import remove_leftovers
from flows.workspace.locking import lock_workspace
from flows.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    with lock_workspace(workspace, wait=False):
        remove_leftovers(workspace)
        write_fingerprints(workspace)

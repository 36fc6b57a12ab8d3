"""Fingerprint the code of every other stage."""

from flows.workspace.fingerprints import write_fingerprints
from flows.workspace.locking import lock_workspace
from flows.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    with lock_workspace(workspace, wait=False):
        write_fingerprints(workspace)

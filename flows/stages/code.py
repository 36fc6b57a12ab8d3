"""Check that the workspace suits this release, and fingerprint the code of every other stage."""

from flows.workspace.fingerprints import write_fingerprints
from flows.workspace.locking import lock_workspace
from flows.workspace.paths import Workspace
from flows.workspace.revisions import require_latest_revision


def run(workspace: Workspace) -> None:
    require_latest_revision(workspace)
    with lock_workspace(workspace, wait=False):
        write_fingerprints(workspace)

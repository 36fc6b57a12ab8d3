"""Running DVC's own commands in a workspace."""

import subprocess
import sys

from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError


class DvcCommandError(MobilityError):
    """DVC has printed why."""


def run_dvc(workspace: Workspace, command: str, *arguments: str) -> None:
    words = [sys.executable, "-m", "dvc", "--quiet", "--wait-for-lock", command, *arguments]
    if subprocess.run(words, cwd=workspace.root, stdout=subprocess.DEVNULL).returncode:
        raise DvcCommandError(f"`dvc {command} {' '.join(arguments)}` failed. Mend that, and run this command again.")

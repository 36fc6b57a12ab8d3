"""Telling a run of `dvc exp run` from one of `dvc repro`, by the variables that DVC sets for an experiment's stages."""

import os
from pathlib import Path

from flows.workspace.paths import Workspace


def experiment_name() -> str | None:
    """Of the DVC experiment that this process is part of, or None."""
    return os.environ.get("DVC_EXP_NAME")


def lasting_workspace(workspace: Workspace) -> Workspace:
    """With `--temp` or `--queue`, an experiment runs in a copy that vanishes. This is the workspace that was copied."""
    return Workspace(Path(os.environ["DVC_ROOT"])) if experiment_name() else workspace

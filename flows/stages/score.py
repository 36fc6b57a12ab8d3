"""Score a simulated snapshot with the champion."""

from flows import serving
from flows.workspace import Workspace


def run(workspace: Workspace, name: str) -> None:
    serving.score(workspace, [workspace.raw / name / "events"], workspace.scores / f"{name}.csv")

"""Score a simulated snapshot with the champion."""

from flows.commands import answers as serving
from flows.workspace.paths import Workspace


def run(workspace: Workspace, name: str) -> None:
    serving.score(workspace, [workspace.raw / name / "events"], workspace.scores / f"{name}.csv")

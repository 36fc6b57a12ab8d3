"""Score a simulated snapshot with the champion."""

from flows.registry.scoring import Request, score
from flows.workspace.paths import Workspace


def run(workspace: Workspace, snapshot: str) -> None:
    events = workspace.raw / snapshot / "events"
    score(Request(workspace, [events], out=workspace.scores / f"{snapshot}.csv"))

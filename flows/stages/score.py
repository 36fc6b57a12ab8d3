"""Score a simulated snapshot with the champion."""

from flows.registry import scoring
from flows.workspace.paths import Workspace


def run(workspace: Workspace, snapshot: str) -> None:
    events = workspace.raw / snapshot / "events"
    request = scoring.Request(workspace, [events], out=workspace.scores / f"{snapshot}.csv")
    scoring.run(request, scoring.score)

"""Score a simulated snapshot with the champion. A DVC experiment registers nothing, and uses its own best model."""

from dataclasses import replace
from functools import partial

from flows.registry import scoring
from flows.registry.bundles import pack
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.files import read_json
from mobility_core.scoring import predictions
from mobility_core.traces.dataset import Dataset


def run(workspace: Workspace, snapshot: str) -> None:
    events = workspace.raw / snapshot / "events"
    request = scoring.Request(workspace, [events], out=workspace.scores / f"{snapshot}.csv")
    scorer = read_json(workspace.scorer_file)
    scoring.run(request, partial(_score_unregistered, scorer["model"]) if "experiment" in scorer else scoring.score)


def _score_unregistered(model: str, job: scoring.Job) -> scoring.Answered:
    workspace = job.registry.workspace
    packed = pack(Task(workspace), model, Dataset(workspace.data), job.registry.scratch)
    bundle = replace(packed, label=f"experiment ({model})")
    return scoring.Answered(predictions.score(bundle, job.records, job.out), [bundle])

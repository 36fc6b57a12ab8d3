"""An opt-in study. It fits models of its own in a working folder, so none of them can reach the registry."""

from pathlib import Path
from typing import Any

from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.errors import SettingsError
from mobility_core.evaluation.audit import audit
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.files import remove, write_json
from mobility_core.forecast.backtest import backtest
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import Links


def run(workspace: Workspace, name: str) -> None:
    work = workspace.work / name
    remove(work)
    work.mkdir(parents=True)
    write_json(workspace.details / f"{name}.json", _study(workspace, name, work))
    remove(work)


def _study(workspace: Workspace, name: str, work: Path) -> dict[str, Any]:
    params, dataset, links = workspace.params, Dataset(workspace.data), Links(workspace.links)
    min_count = params.privacy.min_count
    if name == "backtest":
        return backtest(dataset, params.model_settings("journey"), work, min_count)
    if not params.translation.pairs:
        raise SettingsError(f"The study {name} is of translation. Set translation.pairs, or remove it from studies.")
    results = {}
    for task in tasks(workspace):
        if task.pair and name == "audit":
            results[task.key] = audit(dataset, links, task.pair, params.model_settings("encdec"), work / task.slug)
        elif task.pair:
            settings = {model: params.model_settings(model) for model in task.folders}
            results[task.key] = withheld_starts(dataset, links, task.pair, settings, work / task.slug, min_count)
    return results

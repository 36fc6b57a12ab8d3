"""The opt-in studies. Each fits models of its own in a working folder, so none of them can reach the registry."""

from collections.abc import Callable

from flows.workspace.own_models import training_block
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, translation_pairs
from mobility_core.errors import SettingsError
from mobility_core.evaluation.audit import audit
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.files import scratch_folder, write_json
from mobility_core.forecast.backtest import backtest
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Pair


def run(workspace: Workspace, name: str) -> None:
    STUDIES[name](workspace)


def run_audit(workspace: Workspace) -> None:
    dataset = Dataset(workspace.data)
    links = Links(workspace.links)
    settings = workspace.params.model_settings("encdec")
    results = {}
    with scratch_folder("study", workspace.work) as work:
        for pair in _required_pairs(workspace, "audit"):
            task = Task(workspace, pair)
            results[task.key] = audit(dataset, links, pair, settings, work / task.slug)
    write_json(workspace.details / "audit.json", results)


def run_backtest(workspace: Workspace) -> None:
    params = workspace.params
    with scratch_folder("study", workspace.work) as work:
        result = backtest(Dataset(workspace.data), params.model_settings("journey"), work, params.privacy.min_count)
    write_json(workspace.details / "backtest.json", result)


def run_withheld_starts(workspace: Workspace) -> None:
    dataset = Dataset(workspace.data)
    links = Links(workspace.links)
    min_count = workspace.params.privacy.min_count
    results = {}
    with scratch_folder("study", workspace.work) as work:
        for pair in _required_pairs(workspace, "withheld_starts"):
            task = Task(workspace, pair)
            settings = {model: training_block(workspace, model) for model in workspace.params.model_names}
            results[task.key] = withheld_starts(dataset, links, pair, settings, work / task.slug, min_count)
    write_json(workspace.details / "withheld_starts.json", results)


STUDIES: dict[str, Callable[[Workspace], None]] = {
    "audit": run_audit,
    "backtest": run_backtest,
    "withheld_starts": run_withheld_starts,
}


def _required_pairs(workspace: Workspace, study: str) -> list[Pair]:
    pairs = list(translation_pairs(workspace))
    if not pairs:
        raise SettingsError(f"The study {study} is of translation. Set translation.pairs, or remove it from studies.")
    return pairs

"""The opt-in studies. Each fits models of its own in a working folder, so none of them can reach the registry."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, translation_pairs
from mobility_core.errors import SettingsError
from mobility_core.evaluation.audit import audit
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.files import remove, write_json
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
    with _working_folder(workspace, "audit") as work:
        for pair in _required_pairs(workspace, "audit"):
            task = Task(workspace, pair)
            results[task.key] = audit(dataset, links, pair, settings, work / task.slug)
    write_json(workspace.details / "audit.json", results)


def run_backtest(workspace: Workspace) -> None:
    params = workspace.params
    with _working_folder(workspace, "backtest") as work:
        result = backtest(Dataset(workspace.data), params.model_settings("journey"), work, params.privacy.min_count)
    write_json(workspace.details / "backtest.json", result)


def run_withheld_starts(workspace: Workspace) -> None:
    dataset = Dataset(workspace.data)
    links = Links(workspace.links)
    min_count = workspace.params.privacy.min_count
    results = {}
    with _working_folder(workspace, "withheld_starts") as work:
        for pair in _required_pairs(workspace, "withheld_starts"):
            task = Task(workspace, pair)
            settings = {model: workspace.params.model_settings(model) for model in task.folders}
            results[task.key] = withheld_starts(dataset, links, pair, settings, work / task.slug, min_count)
    write_json(workspace.details / "withheld_starts.json", results)


STUDIES: dict[str, Callable[[Workspace], None]] = {
    "audit": run_audit,
    "backtest": run_backtest,
    "withheld_starts": run_withheld_starts,
}


@contextmanager
def _working_folder(workspace: Workspace, study: str) -> Iterator[Path]:
    """An empty folder, which is deleted when the study ends."""
    folder = workspace.work / study
    remove(folder)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove(folder)


def _required_pairs(workspace: Workspace, study: str) -> list[Pair]:
    pairs = list(translation_pairs(workspace))
    if not pairs:
        raise SettingsError(f"The study {study} is of translation. Set translation.pairs, or remove it from studies.")
    return pairs

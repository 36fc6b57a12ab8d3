"""Write the report and the headline figures for `dvc metrics`, and attach the page to its MLflow runs."""

import logging
from pathlib import Path

from flows.registry import store
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.models.catalog import Entry
from mobility_core.report.details import read_details
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.report.page import write_report
from mobility_core.traces.dataset import Dataset

_HEADLINE_METRICS = (
    *("accuracy_all_steps", "accuracy_all_steps_top3", "gain_all_steps", "examples_all_steps"),
    *("accuracy", "accuracy_top3", "accuracy_moves", "next_place", "gain", "examples"),
)


def run(workspace: Workspace) -> None:
    inputs = read_inputs(workspace)
    page = write_report(inputs, workspace.reports)
    _write_metrics(inputs.tasks, workspace.reports / "metrics")
    client = store.connect(workspace)
    for task in inputs.tasks:
        run_id = task.registry["runs"][task.featured]
        client.log_artifact(run_id, page, "report")
    logging.getLogger(__name__).info(f"The report is {page}")


def read_inputs(workspace: Workspace) -> ReportInputs:
    params = workspace.params
    next_location, *translations = tasks(workspace)
    entries = {name: saved.entry for task in (next_location, *translations) for name, saved in task.models.items()}
    return ReportInputs(
        dataset=Dataset(workspace.data),
        validation=read_json(workspace.reports / "validation.json"),
        next_location=_read_results(next_location, entries),
        translations=[_read_results(task, entries) for task in translations],
        studies={name: read_json(workspace.details / f"{name}.json") for name in params.studies},
        horizon=params.translation.horizon,
        min_count=params.privacy.min_count,
    )


def _read_results(task: Task, entries: dict[str, Entry]) -> TaskResults:
    # A model that both predicts and translates is trained once, so its history is under next location.
    histories = {name: saved.training["history"] for name, saved in task.models.items() if saved.pair == task.pair}
    return TaskResults(
        slug=task.slug,
        title=task.title,
        pair=task.pair,
        entries=entries,
        summary=task.summary,
        tables=read_details(task.details),
        histories=histories,
        registry=read_json(task.workspace.reports / "registry.json")[task.name],
    )


def _write_metrics(results: list[TaskResults], folder: Path) -> None:
    """A file for each task and model, since DVC shows a row for each file."""
    with atomic_write(folder) as draft:
        for task in results:
            for model, figures in task.summary.items():
                headline = {metric: figures[metric] for metric in _HEADLINE_METRICS if figures.get(metric) is not None}
                write_json(draft / task.slug / f"{model}.json", headline)

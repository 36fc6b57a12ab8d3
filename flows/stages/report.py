"""Write the report and the headline figures for `dvc metrics`, and attach the page to its MLflow runs."""

import logging

from flows.registry import store
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.models.catalog import CATALOG
from mobility_core.report.findings import Findings, Results
from mobility_core.report.page import write_report
from mobility_core.traces.dataset import Dataset

_HEADLINE = ("accuracy", "accuracy_top3", "accuracy_moves", "gain", "examples")


def run(workspace: Workspace) -> None:
    found = findings(workspace)
    page = write_report(found, workspace.reports)
    with atomic_write(workspace.reports / "metrics") as draft:
        for task in found.tasks:
            for name, figures in task.summary.items():  # DVC shows a row for each file
                headline = {metric: figures[metric] for metric in _HEADLINE if figures.get(metric) is not None}
                write_json(draft / task.slug / f"{name}.json", headline)
    client = store.connect(workspace)
    for task in found.tasks:
        client.log_artifact(task.registry["runs"][task.featured], page, "report")
    logging.getLogger(__name__).info(f"The report is {page}")


def findings(workspace: Workspace) -> Findings:
    params = workspace.params
    return Findings(
        Dataset(workspace.data),
        read_json(workspace.reports / "validation.json"),
        [_results(task) for task in tasks(workspace)],
        {name: read_json(workspace.details / f"{name}.json") for name in params.studies},
        params.translation.horizon,
        params.privacy.min_count,
    )


def _results(task: Task) -> Results:
    """A model that both predicts and translates is trained once, so its history is under next location."""
    models = task.models.items()
    histories = {name: saved.training["history"] for name, saved in models if CATALOG[name].per_pair == bool(task.pair)}
    registry = read_json(task.workspace.reports / "registry.json")[task.name]
    return Results(task.slug, task.title, task.pair, task.summary, task.details, histories, registry)

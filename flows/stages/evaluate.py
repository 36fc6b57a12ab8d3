"""Compare the models of every task."""

from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.files import atomic_write, write_json
from mobility_core.scoring.output import write_table
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import Links


def run(workspace: Workspace) -> None:
    dataset, min_count = Dataset(workspace.data), workspace.params.privacy.min_count
    summaries = {}
    with atomic_write(workspace.details / "evaluation") as draft:
        for task in tasks(workspace):
            if task.pair:
                result = evaluate_translation(dataset, Links(workspace.links), task.pair, task.models, min_count)
            else:
                result = evaluate(dataset, task.models, min_count)
            summaries[task.key] = result.summary
            for name, table in result.tables.items():
                write_table(table, draft / task.slug / f"{name}.csv")
    write_json(workspace.reports / "next_location.json", summaries.pop(""))
    write_json(workspace.reports / "translation.json", summaries)

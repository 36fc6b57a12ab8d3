"""Compare the models of every task."""

from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, translation_pairs
from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.files import atomic_write, write_json
from mobility_core.report.details import write_details
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links


def run(workspace: Workspace) -> None:
    dataset = Dataset(workspace.data)
    min_count = workspace.params.privacy.min_count
    with atomic_write(workspace.details / "evaluation") as details:
        task = Task(workspace)
        next_location = evaluate(dataset, task.models, min_count)
        write_details(next_location.tables, details / task.slug)

        translation_summaries = {}
        for pair in translation_pairs(workspace):
            task = Task(workspace, pair)
            translation = evaluate_translation(dataset, Links(workspace.links), pair, task.models, min_count)
            write_details(translation.tables, details / task.slug)
            translation_summaries[task.key] = translation.summary
    write_json(workspace.reports / "next_location.json", next_location.summary)
    write_json(workspace.reports / "translation.json", translation_summaries)

"""The last run's comparison tables and promotion decisions, as text."""

from typing import NamedTuple

from tabulate import tabulate

from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.errors import SettingsError
from mobility_core.files import read_json
from mobility_core.report.registry_words import changes_text


class _Column(NamedTuple):
    metric: str
    heading: str
    decimals: int = 3


_ALL_STEPS = _Column("accuracy_all_steps", "all steps")
_ACCURACY = _Column("accuracy", "accuracy")
_NEXT_LOCATION_COLUMNS = (
    _Column("accuracy_all_steps_top3", "top 3"),
    _ACCURACY,
    _Column("accuracy_moves", "on moves"),
    _Column("next_place", "next place"),
    _Column("mrr", "MRR"),
    _Column("error_km", "error km", decimals=1),
)
_NEXT_LOCATION_LEGEND = (
    "'all steps' and 'top 3' count every next step, as in serving.\n"
    "The papers' 'accuracy', 'on moves', 'MRR' and 'error km' count the examples: the steps after a whole window."
)
_TRANSLATION_COLUMNS = (
    _Column("accuracy_1h", "±1 step"),
    _Column("accuracy_any_time", "any time"),
    _Column("accuracy_random_partner", "random partner"),
)


def results_text(workspace: Workspace) -> str:
    try:
        blocks = [_task_text(task) for task in tasks(workspace)]
    except (FileNotFoundError, KeyError):
        raise SettingsError("There are no results for these settings yet. Run `dvc repro`.") from None
    return "\n\n".join([*blocks, _outputs_text(workspace)])


def heading(task: Task) -> str:
    """The size of the test set, and what the columns mean."""
    any_model = next(iter(task.summary.values()))
    origin = " of simulated data" if task.workspace.params.simulate else ""
    examples = f"{any_model['examples']:,} test examples{origin}"
    if _ALL_STEPS.metric not in any_model:
        return f"{task.title}: {examples}"
    return f"{task.title}: {any_model['examples_all_steps']:,} test steps and {examples}.\n{_NEXT_LOCATION_LEGEND}"


def comparison_rows(task: Task) -> list[dict[str, str]]:
    """A row for each model, on the test data. An earlier release's results lack some figures, which are left blank."""
    columns = _TRANSLATION_COLUMNS if task.pair else _NEXT_LOCATION_COLUMNS
    rows = []
    for name, figures in task.summary.items():
        main = _ALL_STEPS if _ALL_STEPS.metric in figures else _ACCURACY
        interval = f"{figures[f'{main.metric}_low']:.3f} to {figures[f'{main.metric}_high']:.3f}"
        row = {"model": name, main.heading: f"{figures[main.metric]:.3f}", "95% interval": interval}
        for column in columns:
            value = figures.get(column.metric)
            row[column.heading] = "" if value is None else f"{value:.{column.decimals}f}"
        rows.append(row)
    return rows


def promotion_text(task: Task) -> str:
    """Who serves and why, and what the last run changed."""
    outcome = read_json(task.workspace.registry_report)[task.name]
    champion = outcome["champion"]
    if not champion:
        return f"{task.name} has no champion.\n{changes_text(outcome)}"
    heading = f"Champion: {task.name} version {champion['version']}, {champion['model']}."
    return "\n".join([heading, champion["why"], changes_text(outcome)]).strip()


def _task_text(task: Task) -> str:
    table = tabulate(comparison_rows(task), headers="keys", disable_numparse=True)
    return "\n".join([heading(task), table, promotion_text(task)])


def _outputs_text(workspace: Workspace) -> str:
    outputs = {
        "Report": workspace.reports / "index.html",
        "Figures": workspace.reports,
        "Scores": workspace.scores,
        "MLflow store": workspace.store,
    }
    rows = [(name, path.relative_to(workspace.root)) for name, path in outputs.items() if path.exists()]
    return f"In {workspace.root}:\n{tabulate(rows, tablefmt='plain')}"

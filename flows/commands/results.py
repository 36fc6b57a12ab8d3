"""The comparison tables and the registry, as text."""

from typing import Any

from tabulate import tabulate

from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, tasks
from mobility_core.errors import SettingsError
from mobility_core.files import read_json

_NEXT_LOCATION = {"accuracy_top3": "top 3", "accuracy_moves": "on moves", "mrr": "MRR", "error_km": "error km"}
_TRANSLATION = {"accuracy_1h": "±1 step", "accuracy_any_time": "any time", "accuracy_random_partner": "random partner"}


def comparison(task: Task) -> list[dict[str, Any]]:
    """A row for each model, on the test examples."""
    rows = []
    for name, figures in task.summary.items():
        row = {"model": name, "accuracy": f"{figures['accuracy']:.3f}"}
        row["95% interval"] = f"{figures['accuracy_low']:.3f} to {figures['accuracy_high']:.3f}"
        for metric, heading in (_TRANSLATION if task.pair else _NEXT_LOCATION).items():
            row[heading] = "" if figures[metric] is None else f"{figures[metric]:.{1 if 'km' in metric else 3}f}"
        rows.append(row)
    return rows


def heading(task: Task) -> str:
    examples = next(iter(task.summary.values()))["examples"]
    return f"{task.title}: {examples:,} test examples{' of simulated data' if task.workspace.params.simulate else ''}"


def verdict(task: Task) -> str:
    """Who serves and why, and what became of this run's challenger."""
    entry = read_json(task.workspace.reports / "registry.json")[task.name]
    champion, challenger = entry["champion"], entry["challenger"]
    lines = [f"Champion: {task.name} version {champion['version']}, {champion['model']}. {champion['why']}"]
    if challenger is None:
        lines.append("No new model beat the baselines, so none challenged it.")
    elif entry["versions"][challenger] != champion["version"]:
        lines.append(
            f"Challenger: version {entry['versions'][challenger]}, {challenger}. {entry['decisions'][challenger]}"
        )
    return "\n".join(lines)


def results(workspace: Workspace) -> str:
    try:
        blocks = [
            f"{heading(task)}\n{tabulate(comparison(task), 'keys', disable_numparse=True)}\n{verdict(task)}"
            for task in tasks(workspace)
        ]
    except (FileNotFoundError, KeyError):
        raise SettingsError("There are no results for these settings yet. Run `dvc repro`.") from None
    outputs = {
        "Report": workspace.reports / "index.html",
        "Figures": workspace.reports,
        "Scores": workspace.scores,
        "MLflow store": workspace.store,
    }
    places = [(name, path.relative_to(workspace.root)) for name, path in outputs.items() if path.exists()]
    return "\n\n".join([*blocks, f"In {workspace.root}:\n{tabulate(places, tablefmt='plain')}"])

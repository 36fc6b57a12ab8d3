"""Cards that compare the models of a task, whichever task it is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from mobility_core.evaluation.strata import OVERALL
from mobility_core.report import charts
from mobility_core.report.formats import DASH, count, percent
from mobility_core.report.inputs import TaskResults
from mobility_core.report.parts import Card, HtmlTable, TableCell
from mobility_core.units import MINUTES_PER_HOUR

_BRACKETS = ("({})", "[{}]")  # around the first and the second figure below a cell's main one


class MetricColumn(NamedTuple):
    """A column of a table of models."""

    metric: str
    heading: str
    write: Callable[[Any], str] = percent
    lower_is_better: bool = False
    has_best: bool = True  # False if neither a higher nor a lower figure is better


class Breakdown(NamedTuple):
    """A card that divides the test examples along one dimension of the strata."""

    dimension: str
    title: str
    note: str
    table: str = "strata"  # the evaluation's table that has the dimension


def metric_cell(figures: Mapping[Any, Any], column: MetricColumn, best: bool = False) -> TableCell:
    """One of a model's figures, above its interval if it has one."""
    low = figures.get(f"{column.metric}_low")
    high = figures.get(f"{column.metric}_high")
    has_interval = not pd.isna(low) and low != high
    interval = f"{column.write(low)} to {column.write(high)}" if has_interval else ""
    return TableCell(column.write(figures[column.metric]), detail=interval, best=best)


def models_table(
    task: TaskResults,
    data: pd.DataFrame,
    columns: Sequence[MetricColumn],
    other_descriptions: Mapping[str, str] | None = None,
) -> HtmlTable:
    """A row for each `model`, with those of the columns that the data has.

    `other_descriptions` are for the rows that are no model of the task.
    """
    descriptions = {name: style.description for name, style in task.styles.items()} | dict(other_descriptions or {})
    columns = [column for column in columns if column.metric in data]
    best_value = {}
    for column in columns:
        values = data[column.metric].astype(float)
        best_value[column.metric] = values.min() if column.lower_is_better else values.max()

    rows = []
    for figures in data.to_dict("records"):
        model = figures["model"]
        row = [TableCell(model, detail=descriptions[model], model=model)]
        for column in columns:
            is_best = column.has_best and figures[column.metric] == best_value[column.metric]
            row.append(metric_cell(figures, column, best=is_best))
        rows.append(row)
    return HtmlTable(head=["Model", *(column.heading for column in columns)], rows=rows)


def overall_card(task: TaskResults, columns: Sequence[MetricColumn], note: str) -> Card:
    data = task.summary_table
    if task.baseline:
        note += f" The gain is over {task.baseline}, in percentage points."
    return Card(
        name=task.slug,
        title="Overall",
        note=f"{note} Small figures are 95% intervals.",
        sample=task.sample,
        data=data,
        table=models_table(task, data, columns),
        wide=True,
    )


def ranking_card(task: TaskResults, metric: str, *, title: str, x_label: str, note: str = "") -> Card:
    """The models as bars, the best first."""
    data = task.summary_table[["model", metric, f"{metric}_low", f"{metric}_high"]]
    data = data.sort_values(metric, ascending=False, kind="stable")
    has_values = data[metric].notna().all()
    figure = charts.ranking(data, task.styles, metric, f"{x_label}, with 95% interval") if has_values else None
    return Card(name=_card_name(task, metric), title=title, note=note, sample=task.sample, data=data, figure=figure)


def breakdown_card(task: TaskResults, breakdown: Breakdown, *, below: Sequence[str], legend: str) -> Card:
    """The accuracy of each model in each stratum, and in brackets one or two metrics `below` it.

    `legend` is a sentence that says what those metrics are.
    """
    data = _strata_of(task.tables[breakdown.table], breakdown.dimension, ["accuracy", *below])
    rows = {model: [TableCell(model, model=model)] for model in task.summary}
    for _, stratum in data.groupby("stratum", sort=False):
        for model, cell in _stratum_cells(stratum, below).items():
            rows[model].append(cell)

    sizes = data.drop_duplicates("stratum")
    foot = [
        _sizes_row("Pairs" if task.pair else "Examples", sizes["examples"]),
        _sizes_row("Visitors", sizes["users"]),
    ]
    return Card(
        name=_card_name(task, breakdown.dimension),
        title=breakdown.title,
        note=f"{breakdown.note} {legend}",
        sample=task.sample,
        data=data,
        table=HtmlTable(head=["Model", *sizes["stratum"]], rows=list(rows.values()), foot=foot),
        wide=len(below) > 1,
    )


def by_hour_card(task: TaskResults, metric: str, *, x_label: str, y_label: str, step_minutes: int) -> Card:
    data = _strata_of(task.tables["strata"], "hour", [metric]).rename(columns={"stratum": "hour"}).astype({"hour": int})
    examples_an_hour = data["examples"].dropna()
    sample = task.sample
    figure = None
    if len(examples_an_hour):
        # Steps longer than an hour start in only some hours. The lines then run on through the others.
        drawn = data.dropna() if step_minutes > MINUTES_PER_HOUR else data
        figure = charts.by_hour(drawn, task.styles, task.featured, x_label, y_label)
        sample += f", {examples_an_hour.min():,} to {examples_an_hour.max():,} an hour"
    return Card(
        name=_card_name(task, f"{metric}_by_hour"),
        title=f"{y_label} by hour",
        note=f"The band is the 95% interval of {task.featured}. Hours with too few visitors are gaps.",
        sample=sample,
        data=data,
        figure=figure,
    )


def learning_cards(task: TaskResults) -> list[Card]:
    """The card of the learning curves, or none if no model of the task was trained in rounds."""
    histories = {model: history for model, history in task.histories.items() if history}
    if not histories:
        return []
    rows = []
    examples_shown = []
    for model, history in histories.items():
        rows += [{"model": model, "round": number, **row} for number, row in enumerate(history, start=1)]
        last_round = history[-1]
        examples_shown.append(f"{model} {count(last_round['examples'])}")
    data = pd.DataFrame(rows).drop(columns="seconds", errors="ignore")
    card = Card(
        name=_card_name(task, "learning"),
        title="Learning curves",
        note="A network keeps the weights of its lowest validation loss. "
        "Each curve has its own examples, so compare trends.",
        sample=f"Examples shown in training{task.groups_in_brackets}: {', '.join(examples_shown)}",
        data=data,
        figure=charts.learning_curves(data, task.styles),
    )
    return [card]


def sample_of(strata: pd.DataFrame, noun: str) -> str:
    """The size of a table of strata in words, such as `9,000 test steps of 800 visitors`."""
    overall = strata[strata["dimension"] == OVERALL.dimension]
    examples = overall["examples"].max()  # the same in the row of each model and metric
    if pd.isna(examples):
        return f"Too few {noun}"
    return f"{count(examples)} {noun} of {count(overall['users'].max())} visitors"


def _card_name(task: TaskResults, subject: str) -> str:
    return f"{task.slug}-{subject.replace('_', '-')}"


def _strata_of(strata: pd.DataFrame, dimension: str, metrics: Sequence[str]) -> pd.DataFrame:
    is_wanted = (strata["dimension"] == dimension) & strata["metric"].isin(metrics)
    return strata[is_wanted].drop(columns="dimension")


def _stratum_cells(stratum: pd.DataFrame, below: Sequence[str]) -> dict[str, TableCell]:
    """Each model's cell, from the rows of one stratum. If all the models tie, none is marked as the best."""
    values: dict[str, dict[str, float]] = {}
    for model, metric, value in zip(stratum["model"], stratum["metric"], stratum["value"], strict=True):
        values.setdefault(model, {})[metric] = value
    accuracies = [figures["accuracy"] for figures in values.values()]
    all_tie = min(accuracies) == max(accuracies)

    cells = {}
    for model, figures in values.items():
        accuracy = figures["accuracy"]
        if pd.isna(accuracy):
            cells[model] = TableCell(DASH)
            continue
        details = [around.format(percent(figures[metric])) for around, metric in zip(_BRACKETS, below, strict=False)]
        is_best = accuracy == max(accuracies) and not all_tie
        cells[model] = TableCell(percent(accuracy), detail=" ".join(details), best=is_best)
    return cells


def _sizes_row(heading: str, sizes: "pd.Series[int]") -> list[TableCell]:
    return [TableCell(heading), *(TableCell(count(size)) for size in sizes)]

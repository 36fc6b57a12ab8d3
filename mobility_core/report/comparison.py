"""Tables and figures that compare the models of a task, whichever task it is."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from mobility_core.report import charts
from mobility_core.report.exhibit import EMPTY, Cell, Exhibit, Grid, count, percent
from mobility_core.report.findings import Results
from mobility_core.report.looks import looks


class Column(NamedTuple):
    metric: str
    heading: str
    written: Callable[[Any], str] = percent
    best: str = "max"  # or min


def measured(row: Mapping[Any, Any], column: Column, best: bool = False) -> Cell:
    """A figure, over its interval if it has one."""
    low, high = row.get(f"{column.metric}_low"), row.get(f"{column.metric}_high")
    interval = "" if pd.isna(low) or low == high else f"{column.written(low)} to {column.written(high)}"
    return Cell(column.written(row[column.metric]), interval, best)


def by_model(table: pd.DataFrame, columns: list[Column]) -> Grid:
    """A row for each `model`, and those of the columns that the table has."""
    columns = [column for column in columns if column.metric in table]
    bests = [table[column.metric].astype(float).agg(column.best) for column in columns]
    rows = [
        [
            Cell(row["model"], looks()[row["model"]].description, model=row["model"]),
            *(measured(row, column, row[column.metric] == best) for column, best in zip(columns, bests, strict=True)),
        ]
        for row in table.to_dict("records")
    ]
    return Grid(["Model", *(column.heading for column in columns)], rows)


def overall(task: Results, columns: list[Column], note: str) -> Exhibit:
    table, grid = task.table, by_model(task.table, columns)
    if task.rival:
        note += f" The gain is over {task.rival}, in percentage points."
    return Exhibit(
        task.slug, "Overall", f"{note} Small figures are 95% intervals.", task.sample, table, grid, wide=True
    )


def ranking(task: Results, metric: str, title: str, label: str, note: str = "") -> Exhibit:
    table = task.table[["model", metric, f"{metric}_low", f"{metric}_high"]]
    table = table.sort_values(metric, ascending=False, kind="stable")
    figure = charts.ranking(table, f"{label}, with 95% interval") if table[metric].notna().all() else None
    return Exhibit(f"{task.slug}-{metric.replace('_', '-')}", title, note, task.sample, table, figure=figure)


def by_stratum(task: Results, dimension: str, metrics: list[str], title: str, note: str) -> Exhibit:
    """The first metric in large figures, and below it the second in round brackets and the third in square ones."""
    table = _strata(task, dimension, metrics)
    sizes = table.drop_duplicates("stratum")
    values = table.set_index(["stratum", "model", "metric"])["value"].to_dict()
    bests = table[table["metric"] == metrics[0]].groupby("stratum")["value"].agg(["min", "max"]).to_dict("index")

    def cell(stratum: str, model: str) -> Cell:
        first, *others = (values[stratum, model, metric] for metric in metrics)
        if pd.isna(first):
            return Cell(EMPTY)
        below = [brackets.format(percent(value)) for brackets, value in zip(("({})", "[{}]"), others, strict=False)]
        return Cell(percent(first), " ".join(below), first == bests[stratum]["max"] > bests[stratum]["min"])

    rows = [[Cell(name, model=name), *(cell(stratum, name) for stratum in sizes["stratum"])] for name in task.summary]
    counted = {"examples": "Pairs" if task.pair else "Examples", "users": "Visitors"}
    foot = [[Cell(heading), *(Cell(count(size)) for size in sizes[column])] for column, heading in counted.items()]
    grid = Grid(["Model", *sizes["stratum"]], rows, foot)
    return Exhibit(
        f"{task.slug}-{dimension.replace('_', '-')}", title, note, task.sample, table, grid, wide=len(metrics) > 2
    )


def by_hour(task: Results, metric: str, label: str, across: str, step_minutes: int) -> Exhibit:
    table = _strata(task, "hour", [metric]).rename(columns={"stratum": "hour"}).astype({"hour": int})
    shown, sample, figure = table["examples"].dropna(), task.sample, None
    if len(shown):
        drawn = table.dropna() if step_minutes > 60 else table  # an hour in which no step starts is no gap
        figure = charts.by_hour(drawn, task.featured, across, label)
        sample += f", {shown.min():,} to {shown.max():,} an hour"
    note = f"The band is the 95% interval of {task.featured}. Hours with too few visitors are gaps."
    name = f"{task.slug}-{metric.replace('_', '-')}-by-hour"
    return Exhibit(name, f"{label} by hour", note, sample, table, figure=figure)


def learning(task: Results) -> list[Exhibit]:
    """Nothing if no model of the task was trained in rounds."""
    histories = task.histories.items()
    rows = [
        {"model": name, "round": number, **row} for name, history in histories for number, row in enumerate(history, 1)
    ]
    if not rows:
        return []
    table = pd.DataFrame(rows).drop(columns="seconds", errors="ignore")
    shown = ", ".join(f"{name} {history[-1]['examples']:,.0f}" for name, history in histories if history)
    note = (
        "A network keeps the weights of its lowest validation loss. Each curve has its own examples, so compare trends."
    )
    sample = f"Examples shown in training{f' ({task.pair[0]} to {task.pair[1]})' if task.pair else ''}: {shown}"
    return [Exhibit(f"{task.slug}-learning", "Learning curves", note, sample, table, figure=charts.learning(table))]


def _strata(task: Results, dimension: str, metrics: list[str]) -> pd.DataFrame:
    strata = task.strata
    return strata[(strata["dimension"] == dimension) & strata["metric"].isin(metrics)].drop(columns="dimension")

"""The cards of the opt-in studies. Each function takes what its study returned."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mobility_core.evaluation.audit import FED_THE_TRUTH
from mobility_core.report import charts
from mobility_core.report.chapters.comparison import MetricColumn, metric_cell, models_table
from mobility_core.report.formats import count, day, decimal, percent, with_minus_signs
from mobility_core.report.inputs import TaskResults
from mobility_core.report.parts import Card, HtmlTable, TableCell
from mobility_core.units import MINUTES_PER_HOUR


def backtest_cards(study: Mapping[str, Any], styles: charts.Styles, timezone: str) -> list[Card]:
    """The back-test of the crowd forecast, as a figure and as a table."""
    model = study["name"]
    data = pd.json_normalize(study["rows"], sep="_")
    data.insert(1, "hours", data["horizon"] * study["step_minutes"] / MINUTES_PER_HOUR)
    labels = {"model": model, "as_now": "as now", "as_yesterday": "as yesterday"}  # by the column of the errors
    forecasts = list(labels)
    sample = f"{study['origins']:,} forecasts of {study['locations']:,} locations"
    trained_before = pd.Timestamp(study["trained_before"]).tz_convert(timezone)

    errors_by_hours = data.set_index("hours")[forecasts].rename(columns=labels)
    figure_card = Card(
        name="backtest",
        title="Back-test of the crowd forecast",
        note=f"{model} was fitted again to the days before {day(trained_before)}, and forecast the later ones. "
        "It is compared with expecting the crowds of now, or of yesterday at that hour. Lower is better.",
        sample=sample,
        data=data,
        figure=charts.forecast_errors(errors_by_hours, styles, model),
    )

    rows = [_backtest_cells(row, forecasts) for row in data.to_dict("records")]
    table_card = Card(
        name="backtest-errors",
        title="The back-test in figures",
        note="Mean absolute error, in devices a location and step. In brackets, only where a forecast reaches "
        f"{study['min_count']} devices. The error saved is against the better of the two simple forecasts.",
        sample=sample,
        data=data,
        table=HtmlTable(head=["Ahead", *labels.values(), "Error saved"], rows=rows),
    )
    return [figure_card, table_card]


def _backtest_cells(row: Mapping[Any, Any], forecasts: Sequence[str]) -> list[TableCell]:
    least_error = min(row[forecast] for forecast in forecasts)
    decimals = 3 if least_error < 1 else 1
    cells = [TableCell(f"{row['hours']:.3g} h")]
    for forecast in forecasts:
        error = row[forecast]
        where_busy = decimal(row[f"busy_{forecast}"])
        cells.append(TableCell(f"{error:,.{decimals}f}", detail=f"({where_busy})", best=error == least_error))
    cells.append(TableCell(with_minus_signs(percent(row["gain"]))))
    return cells


def withheld_starts_card(task: TaskResults, study: Mapping[str, Any], accuracies: Sequence[MetricColumn]) -> Card:
    data = pd.DataFrame(study["rows"])
    any_row = next(iter(study["rows"]))  # all the models are tested on the same pairs
    return Card(
        name=f"{task.slug}-withheld-starts",
        title="From places where the groups never met",
        note=f"The models were fitted again without the meetings at {study['withheld_starts']:,} of the "
        f"{study['starts']:,} start locations, and tested on the pairs that start there.",
        sample=f"{count(any_row['examples'])} test pairs of {count(any_row['users'])} visitors",
        data=data,
        table=models_table(task, data, accuracies),
        wide=True,
    )


def audit_card(slug: str, study: Mapping[str, Any], accuracies: Sequence[MetricColumn]) -> Card:
    columns = [
        *accuracies,
        MetricColumn("targets_seen_in_training", "Targets seen in training"),
        MetricColumn("examples", "Pairs", write=count),
    ]
    table = HtmlTable(
        head=["Model", "Method", *(column.heading for column in columns)],
        rows=[_audit_cells(row, columns) for row in study["rows"]],
    )
    data = pd.DataFrame(study["rows"])
    pairs_by_split = data.groupby("split")["examples"].first()
    return Card(
        name=f"{slug}-audit",
        title="Audit: what leaks would add",
        note="The rows that leak are inflated on purpose, to show what a careless evaluation would report: one that "
        "splits the pairs at random, or feeds a model the true previous location. No figure here promotes a model.",
        sample=" and ".join(f"{pairs:,} test pairs ({split})" for split, pairs in pairs_by_split.items()),
        data=data,
        table=table,
        wide=True,
    )


def _audit_cells(row: Mapping[str, Any], columns: Sequence[MetricColumn]) -> list[TableCell]:
    method = f"{row['split']}, fed the truth" if row["fed"] == FED_THE_TRUTH else row["split"]
    return [
        TableCell(row["model"], model=row["model"]),
        TableCell("Leaks" if row["leaks"] else "Fair", detail=method),
        *(metric_cell(row, column) for column in columns),
    ]

"""The opt-in studies, for those that were run."""

from typing import Any

import pandas as pd

from mobility_core.report import charts
from mobility_core.report.comparison import Column, by_model, measured
from mobility_core.report.exhibit import Cell, Exhibit, Grid, count, decimal, percent
from mobility_core.report.findings import Findings, Results


def of_pair(findings: Findings, task: Results, accuracies: list[Column]) -> list[Exhibit]:
    key = "-".join(task.pair or ())
    makers = {"withheld_starts": _withheld, "audit": _audit}
    return [
        make(task, findings.studies[name][key], accuracies) for name, make in makers.items() if name in findings.studies
    ]


def of_crowds(findings: Findings) -> list[Exhibit]:
    """The back-test, as a figure and as a table."""
    if not (study := findings.studies.get("backtest")):
        return []
    table, name = pd.json_normalize(study["rows"], sep="_"), study["name"]
    table.insert(1, "hours", table["horizon"] * study["step_minutes"] / 60)
    cut = pd.Timestamp(study["trained_before"]).tz_convert(findings.dataset.domain.clock.timezone)
    sample = f"{study['origins']:,} forecasts of {study['locations']:,} locations"
    forecasts = {"model": name, "as_now": "as now", "as_yesterday": "as yesterday"}
    about = (
        f"{name} was fitted again to the days before {cut.day} {cut:%b %Y}, and forecast the later ones. "
        "It is compared with expecting the crowds of now, or of yesterday at that hour. Lower is better."
    )
    figure = charts.errors(table.set_index("hours")[list(forecasts)].rename(columns=forecasts))

    def cells(row: dict[Any, Any]) -> list[Cell]:
        least = min(row[key] for key in forecasts)
        errors = (
            Cell(f"{row[key]:,.{3 if least < 1 else 1}f}", f"({decimal(row[f'busy_{key}'])})", row[key] == least)
            for key in forecasts
        )
        return [Cell(f"{row['hours']:.3g} h"), *errors, Cell(percent(row["gain"]).replace("-", "−"))]

    grid = Grid(["Ahead", *forecasts.values(), "Error saved"], [cells(row) for row in table.to_dict("records")])
    note = (
        "Mean absolute error, in devices a location and step. In brackets, only where a forecast reaches "
        f"{study['min_count']} devices. The error saved is against the better of the two simple forecasts."
    )
    return [
        Exhibit("backtest", "Back-test of the crowd forecast", about, sample, table, figure=figure),
        Exhibit("backtest-errors", "The back-test in figures", note, sample, table, grid),
    ]


def _withheld(task: Results, study: dict[str, Any], accuracies: list[Column]) -> Exhibit:
    table = pd.DataFrame(study["rows"])
    note = (
        f"The models were fitted again without the meetings at {study['withheld_starts']:,} of the "
        f"{study['starts']:,} start locations, and tested on the pairs that start there."
    )
    sample = f"{count(table['examples'][0])} test pairs of {count(table['users'][0])} visitors"
    title = "From places where the groups never met"
    return Exhibit(f"{task.slug}-withheld-starts", title, note, sample, table, by_model(table, accuracies), wide=True)


def _audit(task: Results, audit: dict[str, Any], accuracies: list[Column]) -> Exhibit:
    from mobility_core.evaluation.audit import FED_THE_TRUTH as TRUTH

    columns = [
        *accuracies,
        Column("targets_seen_in_training", "Targets seen in training"),
        Column("examples", "Pairs", count),
    ]
    rows = [
        [
            Cell(row["model"], model=row["model"]),
            Cell("Leaks" if row["leaks"] else "Fair", row["split"] + ", fed the truth" * (row["fed"] == TRUTH)),
            *(measured(row, column) for column in columns),
        ]
        for row in audit["rows"]
    ]
    grid = Grid(["Model", "Method", *(column.heading for column in columns)], rows)
    note = (
        "The rows that leak are inflated on purpose, to show what a careless evaluation would report: one that splits "
        "the pairs at random, or feeds a model the true previous location. "
        "No figure here promotes a model."
    )
    table = pd.DataFrame(audit["rows"])
    sample = " and ".join(
        f"{size:,} test pairs ({split})" for split, size in table.groupby("split")["examples"].first().items()
    )
    return Exhibit(f"{task.slug}-audit", "Audit: what leaks would add", note, sample, table, grid, wide=True)

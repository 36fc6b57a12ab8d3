"""The chapter on the data: what was read, what was left, when, and from whom."""

from typing import Any

import pandas as pd

from mobility_core.privacy import suppress
from mobility_core.report import charts
from mobility_core.report.exhibit import Cell, Chapter, Exhibit, Grid, count, duration
from mobility_core.report.findings import Findings

_MAX_GROUPS = 16  # in the figure; its CSV has them all
_RULES = {
    "input": "Clean events",
    "visitors.exclude_groups": "Not in an excluded group",
    "visitors.max_stay_days": "On short trips",
    "discretize.min_events": "At locations with enough events",
    "discretize.min_users": "… and enough visitors",
    "visitors.drop_stationary": "On trips that move",
    "window": "In windows with no gap",
}


def chapter(findings: Findings, locations: Exhibit) -> Chapter:
    settings = findings.dataset.settings
    step = settings.discretize.step_minutes
    lead = (
        f"A visitor's events give one location for each step of {step} minutes. An example is a question for the "
        f"models: having seen the last {duration(settings.window * step)} with no gap, where is the visitor next?"
    )
    exhibits = [_funnel(findings), locations, _days(findings), _groups(findings), _rejections(findings)]
    return Chapter("data", "The data", lead, exhibits)


def _funnel(findings: Findings) -> Exhibit:
    read, examples = findings.validation["rows_read"], findings.dataset.summary["examples"]
    stages: list[tuple[Any, ...]] = [("Rows read", "", read, None)]
    for rule, left in findings.funnel.iterrows():
        stages.append(
            (_RULES.get(str(rule), str(rule)), "" if rule == "input" else str(rule), *left[["events", "users"]])
        )
    stages += [(f"Examples: {split}", "", number, None) for split, number in examples.items()]
    table = pd.DataFrame(stages, columns=["stage", "setting", "count", "visitors"], dtype=object)
    rows = [
        [
            Cell(stage, setting),
            Cell(count(number), share=0 if pd.isna(number) else number / read),
            Cell("" if people is None else count(people)),
        ]
        for stage, setting, number, people in stages
    ]
    grid = Grid(["", "Left", "Visitors"], rows[: -len(examples)], rows[-len(examples) :])
    table = table.astype({"count": "Int64", "visitors": "Int64"})
    note = "What is left after each rule, with the setting that governs it."
    return Exhibit("funnel", "From rows to examples", note, f"{read:,} rows", table, grid)


def _rejections(findings: Findings) -> Exhibit:
    read, rejected = findings.validation["rows_read"], findings.validation["rejected"]
    table = pd.DataFrame(list(rejected.items()), columns=["reason", "rows"]).sort_values("rows", ascending=False)
    rows = [
        [Cell(reason.replace("_", " ").capitalize()), Cell(count(number)), Cell(f"{number / read:.3%}")]
        for reason, number in table.to_numpy()
    ]
    kept = findings.validation["rows_kept"]
    grid = Grid(["Reason", "Rows", "Share"], rows, [[Cell("Kept"), Cell(count(kept)), Cell(f"{kept / read:.3%}")]])
    note = "Each is counted under the first reason that applies." if rejected else "No row was rejected."
    return Exhibit("rejections", "Rejected rows", note, f"{read:,} rows", table, grid, wide=True)


def _days(findings: Findings) -> Exhibit:
    table = pd.DataFrame(findings.validation["days"]).astype({"events": "Int64", "users": "Int64"})
    table = suppress(table, "users", findings.min_count, also=["events"])
    events = table.set_index(pd.to_datetime(table["day"]))["events"].dropna()
    note = f"By the date in {findings.dataset.domain.clock.timezone}."
    if hidden := len(table) - len(events):
        note += f" Days with fewer than {findings.min_count} visitors ({hidden:,}) are left blank."
    sample = f"{events.sum():,} events on {len(events):,} days"
    return Exhibit("days", "Events a day", note, sample, table, figure=charts.daily(events) if len(events) else None)


def _groups(findings: Findings) -> Exhibit:
    users, table = findings.dataset.summary["groups"], findings.groups.reset_index().astype({"group": "str"})
    shown = table.head(_MAX_GROUPS)
    note = "Of the visitors who are left for the models." if users else "The data names no nationality or other group."
    if len(table) > len(shown):
        note += f" These are the {len(shown)} largest, and the CSV has {len(table):,}."
    if len(table) < len(users):
        note += f" Groups of fewer than {findings.min_count} are left out."
    if findings.groups_are_rounded:
        note += (
            f" So that subtraction tells nothing of them, sizes are rounded down to a multiple of {findings.min_count}."
        )
    countries = findings.validation["input"]["group_codes"] != "label"
    figure = charts.sizes(shown["group"], shown["visitors"]) if len(shown) else None
    sample = f"{shown['visitors'].sum():,} visitors in {len(shown)} groups"
    return Exhibit("groups", "Nationalities" if countries else "Groups", note, sample, table, figure=figure)

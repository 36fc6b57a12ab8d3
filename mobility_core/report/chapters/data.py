"""The chapter on the data: what was read, what was left, when, and from whom."""

from typing import Any, NamedTuple

import pandas as pd

from mobility_core.report import charts
from mobility_core.report.formats import count
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps import drawing
from mobility_core.report.maps.places import MAP_CREDIT, MappedPlaces
from mobility_core.report.parts import Card, Chapter, HtmlTable, TableCell

_MAX_GROUPS = 16  # in the figure; its CSV has them all
_LEFT_AFTER_RULE = {
    "input": "Clean events",
    "visitors.exclude_groups": "Not in an excluded group",
    "visitors.max_stay_days": "On short trips",
    "discretize.min_events": "At locations with enough events",
    "discretize.min_users": "… and enough visitors",
    "visitors.drop_stationary": "On trips that move",
    "window": "In windows with no gap",
}


class _FunnelRow(NamedTuple):
    stage: str
    left: Any  # rows, events or examples
    setting: str = ""  # the one that governs this stage
    visitors: Any = None  # NA if withheld, and None if this stage does not count them


def data_chapter(inputs: ReportInputs, places: MappedPlaces) -> Chapter:
    settings = inputs.dataset.settings
    step_minutes = settings.discretize.step_minutes
    window = settings.window
    introduction = (
        f"A visitor's events give one location for each step of {step_minutes} minutes. The models are asked where the "
        f"visitor is in the next step. An example is such a question after a whole window: {window} steps with no gap."
    )
    cards = [
        _funnel_card(inputs),
        _locations_card(inputs, places),
        _days_card(inputs),
        _groups_card(inputs),
        _rejections_card(inputs),
    ]
    return Chapter(name="data", title="The data", paragraphs=[introduction], cards=cards)


def _funnel_card(inputs: ReportInputs) -> Card:
    rows_read = inputs.validation["rows_read"]
    stages = [_FunnelRow("Rows read", left=rows_read)]
    for rule in inputs.funnel.index:
        stages.append(
            _FunnelRow(
                stage=_LEFT_AFTER_RULE.get(rule, rule),
                left=inputs.funnel.loc[rule, "events"],
                setting="" if rule == "input" else rule,
                visitors=inputs.funnel.loc[rule, "users"],
            )
        )
    examples = inputs.dataset.summary["examples"]
    splits = [_FunnelRow(f"Examples: {split}", left=number) for split, number in examples.items()]

    data = pd.DataFrame(stages + splits, dtype=object).rename(columns={"left": "count"})
    data = data[["stage", "setting", "count", "visitors"]].astype({"count": "Int64", "visitors": "Int64"})
    table = HtmlTable(
        head=["", "Left", "Visitors"],
        rows=[_funnel_cells(row, rows_read) for row in stages],
        foot=[_funnel_cells(row, rows_read) for row in splits],
    )
    return Card(
        name="funnel",
        title="From rows to examples",
        note="What is left after each rule, with the setting that governs it.",
        sample=f"{rows_read:,} rows",
        data=data,
        table=table,
    )


def _funnel_cells(row: _FunnelRow, rows_read: int) -> list[TableCell]:
    share = row.left / rows_read
    visitors = "" if row.visitors is None else count(row.visitors)
    return [TableCell(row.stage, detail=row.setting), TableCell(count(row.left), share=share), TableCell(visitors)]


def _locations_card(inputs: ReportInputs, places: MappedPlaces) -> Card:
    shown = places.table
    total = inputs.dataset.domain.size
    withheld = total - len(shown)
    note = f"Antennas within {inputs.dataset.settings.discretize.resolution_km:g} km count as one location."
    if withheld:
        note += f" Those with fewer than {inputs.min_count} visitors ({withheld:,}) are not drawn."
    figure = None
    if len(shown):
        figure = drawing.circle_map(places.basemap, places.xy(shown.index.to_numpy()), shown["users"].to_numpy())
    sample = f"{len(shown):,} of {total:,} locations. {MAP_CREDIT}"
    return Card(name="locations", title="Locations", note=note, sample=sample, data=shown.reset_index(), figure=figure)


def _days_card(inputs: ReportInputs) -> Card:
    data = pd.DataFrame(inputs.validation["days"]).astype({"events": "Int64", "users": "Int64"})
    events = data.set_index(pd.to_datetime(data["day"]))["events"].dropna()
    withheld = len(data) - len(events)
    note = f"By the date in {inputs.dataset.domain.clock.timezone}."
    if withheld:
        note += f" Days with fewer than {inputs.min_count} visitors ({withheld:,}) are left blank."
    sample = f"{events.sum():,} events on {len(events):,} days"
    figure = charts.daily_events(events) if len(events) else None
    return Card(name="days", title="Events a day", note=note, sample=sample, data=data, figure=figure)


def _groups_card(inputs: ReportInputs) -> Card:
    data = inputs.group_sizes.reset_index().astype({"group": "str"})
    drawn = data.head(_MAX_GROUPS)
    groups_are_countries = inputs.validation["input"]["group_codes"] != "label"
    return Card(
        name="groups",
        title="Nationalities" if groups_are_countries else "Groups",
        note=_groups_note(inputs, drawn=len(drawn)),
        sample=f"{len(drawn)} groups among {count(inputs.modelled_visitors)} visitors",
        data=data,
        figure=charts.group_sizes(drawn) if len(drawn) else None,
    )


def _groups_note(inputs: ReportInputs, drawn: int) -> str:
    published = len(inputs.group_sizes)
    if not published:
        return f"The data names no nationality or other group that {inputs.min_count} visitors have."
    note = f"Of the visitors who are left for the models. Groups of fewer than {inputs.min_count} are left out."
    if drawn < published:
        note += f" These are the {drawn} largest, and the CSV has {published:,}."
    return note


def _rejections_card(inputs: ReportInputs) -> Card:
    rows_read = inputs.validation["rows_read"]
    rejected = inputs.validation["rejected"]
    data = pd.DataFrame(list(rejected.items()), columns=["reason", "rows"]).sort_values("rows", ascending=False)

    def cells(heading: str, rows: int) -> list[TableCell]:
        return [TableCell(heading), TableCell(count(rows)), TableCell(f"{rows / rows_read:.3%}")]

    table = HtmlTable(
        head=["Reason", "Rows", "Share"],
        rows=[cells(reason.replace("_", " ").capitalize(), rejected[reason]) for reason in data["reason"]],
        foot=[cells("Kept", inputs.validation["rows_kept"])],
    )
    return Card(
        name="rejections",
        title="Rejected rows",
        note="Each is counted under the first reason that applies." if rejected else "No row was rejected.",
        sample=f"{rows_read:,} rows",
        data=data,
        table=table,
        wide=True,
    )

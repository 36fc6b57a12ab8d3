"""A table of statistics as CSV, Parquet, GeoJSON or a workbook, by the file's ending."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.execution.sql import connect
from mobility_core.files import atomic_write
from mobility_core.scoring import output

ENDINGS = (*output.ENDINGS, ".xlsx")

_SHEET_ROWS = 2**20 - 1  # the most that a spreadsheet takes under its header
_TEXT_STAYS_TEXT = {"strings_to_formulas": False, "strings_to_urls": False}
_MEANINGS = {
    "date": "The first day of the period, in local time.",
    "group": "The visitors' nationality or other label. (all) is the total, and is not a sum of the other rows.",
    "visitors": "Distinct visitors in the period.",
    "overnight_visitors": "Distinct visitors with a night there in the period.",
    "nights": "Each 04:00 inside a stay. A night belongs to the date of the evening before.",
    "same_day_visits": "For each date, the visitors seen there whose stay has no night at all.",
    "unit": "devices: one operator's phones. people: those, scaled by a factor for each group.",
    "staying_visitors": "Visitors who were seen to stay, and did not just pass through.",
    "nights_observed_share": "Of the nights, those with a sighting in the night.",
    "nights_inferred_share": "Of the nights, those whose place comes from other nights or from the daytime.",
    "provisional": "Records are lacking in or near the period, so a fall may not be real.",
}
_FLOW_MEANINGS = {
    "kind": "move: from one sighting to the next. night_to_night: from one night's place to the next. stay_start and "
    "stay_end: where a stay's first or last sighting is. length_of_stay: stays with so many nights at the destination. "
    "visited_together: stays with sightings at both places.",
    "origin": "The place that a move leaves, or where a stay starts.",
    "destination": "The place that a move enters, where a stay ends, or where its nights are spent.",
    "nights": "For length_of_stay, the length.",
    "count": "How often it happened.",
}
_PRIVACY = "An empty cell has no records, or too few people to be published. Counts of devices are rounded."


def write_statistics(table: pd.DataFrame, notes: Sequence[str], out: Path) -> None:
    """A workbook also gets the notes, and the meaning of each column."""
    ending = out.suffix.lower()
    if ending != ".geojson":
        table = without_geometry(table)
    if ending == ".xlsx":
        _write_workbook(table, notes, out)
        return
    with connect(out.parent) as db:
        db.register("source", table)
        output.write_query(db, "SELECT * REPLACE (date::DATE AS date) FROM source", out)


def without_geometry(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="geometry", errors="ignore")


def _write_workbook(table: pd.DataFrame, notes: Sequence[str], out: Path) -> None:
    if len(table) > _SHEET_ROWS:
        raise SettingsError(
            f"{out} would have {len(table):,} rows, and a sheet holds {_SHEET_ROWS:,}. Write CSV or Parquet, or count "
            "by longer periods."
        )
    meanings = _MEANINGS | _FLOW_MEANINGS if "kind" in table else _MEANINGS
    about = [(column, meanings[str(column)]) for column in table if column in meanings]
    about += [("note", note) for note in (_PRIVACY, *notes)]
    sheets = {"statistics": table, "about": pd.DataFrame(about, columns=["column", "meaning"])}
    options = {"options": _TEXT_STAYS_TEXT}
    with (
        atomic_write(out) as draft,
        draft.open("wb") as sink,
        pd.ExcelWriter(sink, "xlsxwriter", datetime_format="yyyy-mm-dd", engine_kwargs=options) as workbook,
    ):
        for name, rows in sheets.items():
            rows.to_excel(workbook, sheet_name=name, index=False, freeze_panes=(1, 0))
            workbook.sheets[name].autofit()

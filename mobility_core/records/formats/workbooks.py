"""Spreadsheets."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.records.formats.contents import EMPTY, Contents
from mobility_core.records.formats.frames import open_frame
from mobility_core.records.formats.headers import HEADER_WITHIN, find_header
from mobility_core.records.layouts import Layout

Sheet: TypeAlias = Sequence[Sequence[object]]

LARGEST_EXACT_NUMBER = 1e15
"""A spreadsheet keeps 15 digits of a number."""


def open_workbook(path: Path, name: str, layout: Layout) -> Contents:
    """The rows of every sheet that has the columns. Messages call the file `name`."""
    sheets = [as_frame(rows, layout) for rows in read_sheets(path, name)]
    if not sheets:
        return EMPTY
    usable = [sheet for sheet in sheets if not layout.missing(list(sheet.columns))]
    if not usable:
        return open_frame(max(sheets, key=len))  # the caller says which columns it lacks
    if len({tuple(sheet.columns) for sheet in usable}) > 1:
        raise DataError(f"{name} has several sheets of data with different columns. Save each as its own file.")
    return open_frame(pd.concat(usable))


def read_sheets(path: Path, name: str) -> list[list[list[str]]]:
    """The filled rows of each sheet that has any, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [book.get_sheet_by_name(sheet, load_merged_cells=False).to_python() for sheet in book.sheet_names]
    except CalamineError:
        raise DataError(f"{name} is an archive or a damaged workbook. Unpack it, or save it as CSV.") from None
    return list(filter(None, map(_filled_rows, sheets)))


def _filled_rows(sheet: Sheet) -> list[list[str]]:
    rows = (list(map(_text, row)) for row in sheet)
    return [row for row in rows if "".join(row).strip()]


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT_NUMBER:
        return str(int(value))
    return str(value)


def as_frame(rows: list[list[str]], layout: Layout) -> pd.DataFrame:
    header = find_header(rows[:HEADER_WITHIN], layout)
    return pd.DataFrame(rows[header.first_record :], columns=header.names)

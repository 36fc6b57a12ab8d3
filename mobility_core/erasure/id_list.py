"""The file that lists the users to forget."""

import csv
import re
from pathlib import Path

import pyarrow as pa

from mobility_core.errors import DataError
from mobility_core.records import values
from mobility_core.records.forgotten_rows import PARTY_COLUMN
from mobility_core.records.formats.decoding import read_text
from mobility_core.records.formats.text import BLOCK_CHARACTERS, CONTROL_CHARACTER
from mobility_core.records.formats.workbooks import read_sheets
from mobility_core.records.layouts import is_called
from mobility_core.records.settings import Input
from mobility_core.records.sources import File, first_bytes, format_of, reading

_NAME = "The list of users"  # the file itself may be named after one
_SEPARATOR = re.compile(r"[\t;,]")


def read_ids(path: Path, input: Input) -> list[str]:
    """One id a line, or in one column of a workbook, spelled as the reader would. A heading is passed over."""
    with reading(File(_NAME, path)):
        rows = _rows(path)
    fields_by_line = [[field for field in row if field.strip(values.PADDING)] for row in rows]
    for number, fields in enumerate(fields_by_line, start=1):
        if len(fields) > 1:
            raise DataError(
                f"{_NAME} has several values on line {number}. Give one id a line, in quotes if it has a comma. "
                "An id of several columns has a hyphen between its parts."
            )
    lines = [fields[0] for fields in fields_by_line if fields]
    if lines and _is_heading(lines[0].strip(values.PADDING), input):
        del lines[0]

    ids = values.ids([pa.chunked_array([lines], pa.string())]).values.drop_null()
    if values.matches(ids, values.ROUNDED).any():
        raise DataError(
            f"{_NAME} has ids such as 3.93E+11, which a spreadsheet has rounded. Format the column as text, and enter "
            "them again."
        )
    if not len(ids):
        raise DataError(f"{_NAME} has no id. Give one id a line.")
    return sorted(set(ids.to_pylist()))


def _rows(path: Path) -> list[list[str]]:
    if format_of(path) == "workbook":
        return [row for sheet in read_sheets(path, _NAME) for row in sheet]
    text = "".join(read_text(path, first_bytes(path), BLOCK_CHARACTERS))
    if format_of(path) != "text" or CONTROL_CHARACTER.search(text):
        raise DataError(f"{_NAME} is neither text nor a workbook. Give one id a line.")
    return list(map(_fields, text.split("\n")))


def _fields(line: str) -> list[str]:
    separator = _SEPARATOR.search(re.sub(r'"[^"]*"', "", line))
    return next(csv.reader([line], delimiter=separator.group() if separator else ","), [])


def _is_heading(line: str, input: Input) -> bool:
    names = [name for name in ("id", *input.mapped_event_columns) if not name.isdecimal()]
    return bool(PARTY_COLUMN.fullmatch(line)) or any(is_called(line, name) for name in names)

"""Where the records begin among the first rows of a text file or a sheet, and what their columns are called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mobility_core.records.layouts import Layout, holds_data

HEADER_WITHIN = 100
"""How many rows are searched, not counting empty ones."""
OPENCELLID_COLUMNS = (
    *("radio", "mcc", "net", "area", "cell", "unit", "lon", "lat"),
    *("range", "samples", "changeable", "created", "updated", "averageSignal"),
)
OPENCELLID_START = re.compile(r"(GSM|UMTS|LTE|NR|CDMA|NBIOT),\d{3},")


class Header(NamedTuple):
    names: list[str]
    """In a file with no header, the positions: "1", "2" and so on."""
    first_record: int
    """How many rows come before the records."""
    model_row: int
    """A row that is written as the records are: the header, or else the first record."""


def find_header(rows: Iterable[Sequence[str]], layout: Layout) -> Header:
    """The first row that names the columns needed. Failing that, the header is the row above the first record."""
    seen = []
    for index, row in enumerate(rows):
        if layout.is_header(row):
            return Header(names=list(row), first_record=index + 1, model_row=index)
        if len(row) == len(OPENCELLID_COLUMNS) and index == 0 and OPENCELLID_START.match(",".join(row)):
            return Header(names=list(OPENCELLID_COLUMNS), first_record=0, model_row=0)
        seen.append(row)
    return _header_by_shape(seen)


def _header_by_shape(rows: Sequence[Sequence[str]]) -> Header:
    """Records are told from a preamble by their number of fields, most of which are filled."""
    full = {index: row for index, row in enumerate(rows) if _is_mostly_filled(row)} or dict(enumerate(rows))
    width = _usual_width([row for row in full.values() if _is_record(row)] or list(full.values()))
    table = {index: row for index, row in full.items() if len(row) == width}
    first_record = next((index for index, row in table.items() if _is_record(row)), min(table) + 1)
    above = first_record - 1
    if above in table:
        return Header(names=list(table[above]), first_record=first_record, model_row=above)
    positions = [str(position) for position in range(1, width + 1)]
    return Header(names=positions, first_record=first_record, model_row=first_record)


def _is_record(row: Sequence[str]) -> bool:
    """A whole number is no name, unless the row only numbers the columns from 0, as pandas does."""
    fields = [value.strip() for value in row]
    numbers_columns = fields == [str(index) for index in range(len(row))]
    return holds_data(row) or (any(value.isdecimal() for value in fields) and not numbers_columns)


def _is_mostly_filled(row: Sequence[str]) -> bool:
    """A spreadsheet pads a title with empty fields."""
    filled = [value for value in row if value.strip()]
    return 2 * len(filled) >= len(row)


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The most common number of fields. In a tie the last row counts, because a preamble comes first."""
    counts = Counter(len(row) for row in reversed(rows))
    return max(counts, key=counts.__getitem__)

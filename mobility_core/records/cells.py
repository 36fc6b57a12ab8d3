"""Reading cell tables, with an account of the rows that are left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Bools
from mobility_core.errors import DataError
from mobility_core.places.crs import Positions
from mobility_core.places.geometry import distance_km, points
from mobility_core.records import values
from mobility_core.records.cell_history import COLUMNS, no_cells
from mobility_core.records.cell_periods import read_periods
from mobility_core.records.layouts import Layout
from mobility_core.records.misplaced import find_placeholders, find_swapped
from mobility_core.records.positions import CELL_KEYS, ColumnsByRole, read_positions
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, open_table, reading

SAME_SITE_KM = 0.1
"""Rows of one cell and period that lie farther apart than this conflict."""


@dataclass(frozen=True)
class CellFile:
    """The account of one file."""

    name: str
    rows_read: int
    rejected: dict[str, int]
    swapped: int
    """The rows whose latitude and longitude were exchanged."""


@dataclass
class CellRows:
    """The usable rows of one file, which become fewer with each check."""

    file: str
    rows: pd.DataFrame  # `cell, lat, lon, name`, indexed by the row's number in `columns`
    columns: ColumnsByRole  # of all the rows, as written
    titles: dict[str, list[str]]  # what the file calls the columns of each role
    rejected: Counter[str]
    swapped: int

    def reject(self, is_faulty: Bools, reason: str) -> None:
        """Leave out some of `rows`, and raise `DataError` if they were the last."""
        if is_faulty.any():
            self.rejected[reason] += int(is_faulty.sum())
            self.rows = self.rows[~is_faulty]
            if self.rows.empty and reason != "placeholder_position":  # those are judged by the other files' rows
                raise _no_usable_row(self)

    def account(self) -> CellFile:
        rows_read = len(self.rows) + self.rejected.total()
        return CellFile(name=self.file, rows_read=rows_read, rejected=dict(+self.rejected), swapped=self.swapped)


def read_cells(
    files: Sequence[File], layout: Layout, input: Input, order: DateOrder | None
) -> tuple[pd.DataFrame, list[CellFile]]:
    """The tables of one snapshot, as rows for `merge_cells`, and the account of each file.

    Where periods overlap, the one that starts later wins, then the shorter one.
    """
    tables = read_cell_rows(files, layout, input)
    if files and all(table.rows.empty for table in tables):
        raise DataError(f"The cell table {files[0].name} has no rows. Export it again, or leave it out.")
    for table in tables:
        _add_periods(table, input, order)
    rows = pd.concat([no_cells(), *(table.rows for table in tables if len(table.rows))])
    rows = rows.astype(COLUMNS).drop_duplicates()
    ascending = {"start": True, "stop": False, "lat": False, "lon": False, "name": False}
    rows = rows.sort_values(list(ascending), ascending=list(ascending.values()), ignore_index=True)
    rows.loc[_is_conflicting(rows), ["lat", "lon"]] = np.nan
    return rows, [table.account() for table in tables]


def read_cell_rows(files: Sequence[File], layout: Layout, input: Input) -> list[CellRows]:
    """All that can be read of some cell tables before the time zone is known."""
    tables = [_read_file(file, layout, input.cell_crs) for file in files]
    if tables:
        together = pd.concat([table.rows for table in tables])
        is_placeholder = find_placeholders(Positions(lat=together["lat"].to_numpy(), lon=together["lon"].to_numpy()))
        file_ends = np.cumsum([len(table.rows) for table in tables])
        for table, own in zip(tables, np.split(is_placeholder, file_ends), strict=False):
            table.reject(own, "placeholder_position")
    return tables


def _read_file(file: File, layout: Layout, crs: str | None) -> CellRows:
    source = open_table(file, layout)
    table = CellRows(file=file.name, rows=no_cells(), columns={}, titles=source.columns, rejected=Counter(), swapped=0)
    pieces = []
    for load in source.chunks:
        piece, malformed = load()
        pieces.append(piece)
        table.rejected["malformed_row"] += len(malformed)
    if any(len(piece) for piece in pieces):
        with reading(file):
            raw = pa.concat_tables(pieces, promote_options="permissive")
            table.columns = {role: [raw[title] for title in titles] for role, titles in table.titles.items()}
            _add_rows(table, crs)
    elif table.rejected.total():
        raise _no_usable_row(table)
    return table


def _add_rows(table: CellRows, crs: str | None) -> None:
    """Fill `table.rows` with the rows of `table.columns` that have an id and a position."""
    written = read_positions(table.columns, crs, CELL_KEYS, f"the cell table {table.file}")
    assert written is not None, "The layout asks for a position."
    is_swapped = find_swapped(written)
    table.swapped = int(is_swapped.sum())
    lat, lon = written.replaced(is_swapped, written.swapped())

    codes, ids = values.cell_ids(table.columns["cell"])
    cells = ids.take(codes).to_pandas()
    table.rows = pd.DataFrame({"cell": cells, "lat": lat, "lon": lon, "name": _names(table.columns)})
    table.reject(cells.isna().to_numpy(), "missing_cell")
    table.reject(~values.is_position(lat, lon)[table.rows.index], "bad_position")


def _names(columns: ColumnsByRole) -> pd.Series | str:
    if "name" not in columns:
        return ""
    codes, names = values.labels(columns["name"])
    return pd.Series(names.fill_null("").take(codes).to_pandas())


def _add_periods(table: CellRows, input: Input, order: DateOrder | None) -> None:
    if table.rows.empty:
        return
    kept = table.rows.index.to_numpy()
    columns = {role: [column.take(kept) for column in parts] for role, parts in table.columns.items()}
    periods = read_periods(columns, len(table.rows), input, order, table.file)
    table.rows = table.rows.assign(start=periods.start, stop=periods.stop)
    table.reject(~periods.is_usable, "bad_date")


def _is_conflicting(rows: pd.DataFrame) -> Bools:
    same_period = rows.groupby(["cell", "start", "stop"])[["lat", "lon"]]
    south_west = same_period.transform("min")
    north_east = same_period.transform("max")
    apart_km = distance_km(
        points(south_west["lat"].to_numpy(), south_west["lon"].to_numpy()),
        points(north_east["lat"].to_numpy(), north_east["lon"].to_numpy()),
    )
    return apart_km > SAME_SITE_KM


class _TableFault(NamedTuple):
    roles: tuple[str, ...]
    cause: str
    remedy: str


_FAULTS = {
    "malformed_row": _TableFault(
        (), "do not have the header's number of fields", "Check the separator and the quotes."
    ),
    "missing_cell": _TableFault(
        ("cell",),
        "have no cell id, or one that a spreadsheet has rounded",
        "Check input.cell_columns.cell, or export the ids as text.",
    ),
    "bad_position": _TableFault(
        ("lat", "lon", "point"),
        "have no readable position, or have 0,0 or one off the globe",
        "In input.cell_columns, map lat and lon to coordinates such as 45.1 or 45°06'00\"N, or point to WKT, WKB or "
        "GeoJSON points. Numbers must have no thousands separators.",
    ),
    "bad_date": _TableFault(
        ("valid_from", "valid_to"),
        "have a date that cannot be read, or end before they start",
        "Check input.cell_columns.valid_from and .valid_to, or export the dates as 2024-05-31.",
    ),
}


def _no_usable_row(table: CellRows) -> DataError:
    reason = max(_FAULTS, key=lambda reason: table.rejected[reason])
    fault = _FAULTS[reason]
    titles = [title.strip() for role in fault.roles for title in table.titles.get(role, ())]
    where = f", column {', '.join(titles)}" if titles else ""
    return DataError(
        f"The cell table {table.file} has no usable row: {table.rejected[reason]:,} of {table.rejected.total():,} "
        f"rows {fault.cause} ({reason}{where}). {fault.remedy}"
    )

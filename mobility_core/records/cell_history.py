"""Where each cell was, and when: all the cell tables merged into one, and the look-up in it.

A table here is a frame of `COLUMNS`. A cell is at `lat, lon` from the second `start` until the second `stop`. The
position is NaN where the cell's rows conflict, and `name` is empty where it has none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import NOT_FOUND, Floats, Ints, expand_ranges, run_starts
from mobility_core.files import atomic_write
from mobility_core.records import times, values

END = 2**33
BEGINNING = -END
"""The seconds since 1970 that stand for an open end and an open start: the years 2242 and 1697."""
COLUMNS: dict[str, Any] = {
    "cell": "str",
    "lat": float,
    "lon": float,
    "start": np.int64,
    "stop": np.int64,
    "name": "str",
}

_KEYS_A_CELL = 4 * END
"""More than the seconds from BEGINNING to END, so that the keys of two cells never meet."""
_AFTER_ALL_KEYS = np.iinfo(np.int64).max


def no_cells() -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in COLUMNS.items()})


class SecondsSpan(NamedTuple):
    """Half-open, in seconds since 1970."""

    start: int
    stop: int


class SnapshotCells(NamedTuple):
    rows: pd.DataFrame  # of the snapshot's cell tables
    events: SecondsSpan | None  # that its events span, if it has any


def merge_cells(tables: Sequence[SnapshotCells], known: pd.DataFrame | None) -> pd.DataFrame:
    """One position at most for each cell and moment, from the snapshots' tables in the order of their adding.

    A later table wins. Its undated rows do so only from its own events on, and those of a snapshot of older events
    only for their time, so that an antenna that moves does not take its past with it. `known` is an earlier
    `cell_table`, which serves where no table does.
    """
    merged = no_cells()
    latest_event = BEGINNING
    for table in tables:
        if table.rows.empty:
            continue
        in_force = table.events or SecondsSpan(BEGINNING, END)
        if in_force.stop >= latest_event:
            in_force = in_force._replace(stop=END)
        merged = _flatten([table.rows]) if merged.empty else _with_later_table(merged, table.rows, in_force)
        if table.events:
            latest_event = max(latest_event, table.events.stop)
    if known is None or known.empty:
        return merged
    return _flatten([_from_cell_table(known), merged])


def _with_later_table(earlier: pd.DataFrame, later: pd.DataFrame, in_force: SecondsSpan) -> pd.DataFrame:
    """The later table's undated rows win while they are `in_force`. At other times they only fill gaps."""
    is_undated = (later["start"] == BEGINNING) & (later["stop"] == END)
    gap_fillers = later[is_undated]
    undated_in_force = later[is_undated].assign(start=in_force.start, stop=in_force.stop)
    dated = later[~is_undated]
    weakest_first = [gap_fillers, earlier, undated_in_force, dated]
    return _flatten(weakest_first)


def _key(cell: Ints, second: Ints) -> Ints:
    """One number that sorts by cell and then by time, so that one binary search finds a cell's row for a moment."""
    return cell.astype(np.int64) * _KEYS_A_CELL + (second - BEGINNING)


def _second(key: Ints) -> Ints:
    return key % _KEYS_A_CELL + BEGINNING


def _flatten(layers: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Periods that do not overlap, sorted by cell and time. A later row covers an earlier one.

    Each cell's time is cut into pieces at every start and stop. The last row that spans a piece wins it, and
    neighbouring pieces at one position are joined again.
    """
    rows = _with_latest_names(pd.concat(layers, ignore_index=True))
    cell, _ = pd.factorize(rows["cell"], sort=True)
    starts = _key(cell, rows["start"].to_numpy())
    stops = _key(cell, rows["stop"].to_numpy())
    cuts = pd.unique(np.sort(np.concatenate([starts, stops])))
    spanned = expand_ranges(np.searchsorted(cuts, starts), np.searchsorted(cuts, stops))
    winner = np.full(len(cuts), NOT_FOUND)
    np.maximum.at(winner, spanned.member, spanned.owner)

    pieces = np.flatnonzero(winner != NOT_FOUND)
    won = rows.iloc[winner[pieces]]
    gaps_before = pieces - np.arange(len(pieces))
    first = run_starts(gaps_before, won["lat"].fillna(0).to_numpy(), won["lon"].fillna(0).to_numpy())
    last = np.append(first[1:], len(pieces)) - 1
    joined = won.iloc[first].assign(start=_second(cuts[pieces[first]]), stop=_second(cuts[pieces[last] + 1]))
    return joined.reset_index(drop=True)


def _with_latest_names(rows: pd.DataFrame) -> pd.DataFrame:
    """All the rows of a cell at one position take the last name given there, so a table with no names erases none."""
    is_named = rows["name"] != ""
    if not is_named.any():
        return rows
    names = rows["name"].where(is_named)
    latest = names.groupby([rows["cell"], rows["lat"], rows["lon"]], dropna=False).transform("last")
    return rows.assign(name=latest.fillna(""))


def cell_table(cells: pd.DataFrame) -> pa.Table:
    """`cell, lat, lon, valid_from, valid_to, name`. Periods are half-open, in UTC, and null where they are open."""
    placed = cells[cells["lat"].notna()]
    return pa.table(
        {
            "cell": pa.array(placed["cell"], pa.string()),
            "lat": pa.array(placed["lat"]),
            "lon": pa.array(placed["lon"]),
            "valid_from": _as_timestamps(placed["start"].to_numpy()),
            "valid_to": _as_timestamps(placed["stop"].to_numpy()),
            "name": pa.array(placed["name"].where(placed["name"] != ""), pa.string()),
        }
    )


def write_cell_table(cells: pd.DataFrame, file: Path) -> None:
    with atomic_write(file) as draft, draft.open("wb") as sink:
        pq.write_table(cell_table(cells), sink)


def overlaid(older: pd.DataFrame, newer: pd.DataFrame | None) -> pd.DataFrame:
    """Two of `cell_table` as one, in which the older serves only for the cells that the newer does not list."""
    if newer is None:
        return older
    return pd.concat([older[~older["cell"].isin(newer["cell"])], newer], ignore_index=True)


def _as_timestamps(seconds: Ints) -> pa.Array:
    is_open = (seconds == BEGINNING) | (seconds == END)
    return pa.array(seconds * times.SECOND, pa.timestamp("us"), mask=is_open)


def _from_cell_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table of an older bundle has no column `name`, and may spell its ids otherwise."""
    rows = table[["lat", "lon"]].assign(
        cell=values.stored_cell_ids(pa.array(table["cell"], pa.string())).to_numpy(zero_copy_only=False),
        start=_as_seconds(table["valid_from"], if_open=BEGINNING),
        stop=_as_seconds(table["valid_to"], if_open=END),
        name=table["name"].fillna("") if "name" in table else "",
    )
    return rows[list(COLUMNS)].astype(COLUMNS)


def _as_seconds(timestamps: pd.Series, if_open: int) -> Ints:
    seconds = pd.to_datetime(timestamps).to_numpy("M8[s]").astype(np.int64)
    return np.where(timestamps.isna(), if_open, seconds)


@dataclass(frozen=True)
class CellIndex:
    """A merged table as arrays. They have one more row than the table, which is NOT_FOUND's and has no position."""

    numbers: Ints  # (cells,) the hash of each id
    starts: Ints  # (rows + 1,) keys of cell and second
    stops: Ints
    lat: Floats
    lon: Floats

    @classmethod
    def of(cls, cells: pd.DataFrame) -> Self:
        cell, numbers = pd.factorize(values.cell_numbers(pa.array(cells["cell"], pa.string())))
        return cls(
            numbers=np.asarray(numbers),
            starts=np.append(_key(cell, cells["start"].to_numpy()), _AFTER_ALL_KEYS),
            stops=np.append(_key(cell, cells["stop"].to_numpy()), _AFTER_ALL_KEYS),
            lat=np.append(cells["lat"], np.nan),
            lon=np.append(cells["lon"], np.nan),
        )

    def rows(self, numbers: Ints, micros: Ints) -> Ints:
        """The row for each cell at each time, or NOT_FOUND. Most cells have one row, which needs no search."""
        cell = pd.Index(self.numbers).get_indexer(pd.Index(numbers))
        key = _key(cell, micros // times.SECOND)
        first_row_of_cell = np.searchsorted(self.starts, np.arange(len(self.numbers) + 1) * _KEYS_A_CELL)
        row = first_row_of_cell[cell]
        later = np.flatnonzero(key >= self.stops[row])
        row[later] = np.searchsorted(self.stops, key[later], side="right")
        return np.where(key >= self.starts[row], row, NOT_FOUND)

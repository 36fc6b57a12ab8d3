"""Cell tables: where each antenna was, and when."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.places.geometry import distance_km, points
from mobility_core.records import times, values
from mobility_core.records.layouts import Layout
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, open_table, reading

BEGINNING, END = -(2**33), 2**33
"""Seconds since 1970 that stand for an open start and an open end."""
SAME_SITE_KM = 0.1
NEAR_KM, FAR_KM = 1500, 2500
TYPES: dict[str, Any] = {"cell": "str", "lat": float, "lon": float, "start": np.int64, "stop": np.int64}


@dataclass(frozen=True)
class CellFile:
    name: str
    rows_read: int
    rejected: dict[str, int]
    swapped: int
    """The rows whose latitude and longitude were exchanged."""


def no_cells() -> pd.DataFrame:
    """A cell is at `lat, lon` from the second `start` until `stop`. The position is NaN where its rows conflict."""
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in TYPES.items()})


def read_cells(
    files: Sequence[File], layout: Layout, input: Input, order: DateOrder | None
) -> tuple[pd.DataFrame, list[CellFile]]:
    """The tables of one snapshot. Where periods overlap, the one that starts later wins, then the shorter one."""
    read = [_read_file(file, layout, input, order) for file in files]
    rows = pd.concat([no_cells(), *(rows for rows, _ in read)]).drop_duplicates()
    rows = rows.sort_values(["start", "stop", "lat", "lon"], ascending=[True, False, False, False], ignore_index=True)
    rivals = rows.groupby(["cell", "start", "stop"])[["lat", "lon"]]
    apart = distance_km(*(points(*rivals.transform(end).to_numpy().T) for end in ("min", "max"))) > SAME_SITE_KM
    rows.loc[apart, ["lat", "lon"]] = np.nan
    return rows, [account for _, account in read]


def _read_file(file: File, layout: Layout, input: Input, order: DateOrder | None) -> tuple[pd.DataFrame, CellFile]:
    table = open_table(file, layout)
    chunks = [load() for load in table.chunks]
    if not chunks:
        return no_cells(), CellFile(file.name, 0, {}, 0)
    with reading(file):
        raw = pa.concat_tables([rows for rows, _ in chunks], promote_options="permissive")
        column = {role: [raw[name] for name in names] for role, names in table.columns.items()}
        codes, ids = values.cell_ids(column["cell"])
        lat, lon = (values.numbers(values.plain(column[role][0])) for role in ("lat", "lon"))
        start, stop, dated = _periods(column, len(raw), input, order, file)
    swapped = _swapped(lat, lon, input.zone)
    lat, lon = np.where(swapped, lon, lat), np.where(swapped, lat, lon)
    rows = pd.DataFrame({"cell": ids.take(codes).to_pandas(), "lat": lat, "lon": lon, "start": start, "stop": stop})
    named, placed = values.mask(ids.is_valid())[codes], values.is_position(lat, lon)
    malformed = sum(len(lines) for _, lines in chunks)
    faults = {"missing_cell": ~named, "bad_position": named & ~placed, "bad_date": named & placed & ~dated}
    rejected = +Counter({"malformed_row": malformed} | {reason: int(rows.sum()) for reason, rows in faults.items()})
    account = CellFile(file.name, len(rows) + malformed, dict(rejected), int(swapped.sum()))
    return rows[named & placed & dated].astype(TYPES), account


def _periods(
    column: dict[str, list[pa.ChunkedArray]], rows: int, input: Input, order: DateOrder | None, file: File
) -> tuple[Ints, Ints, Bools]:
    """Start, stop, and whether both could be read. A period that ends at midnight includes that day."""
    zone, roles = input.clock_zone, [role for role in ("valid_from", "valid_to") if role in column]
    evidence = sum((times.read_times(column[role], zone)[1] for role in roles), Counter[str]())
    order = times.settle_order(evidence, Counter([order] if order else []), input, file.name)
    bounds = {"valid_from": np.full(rows, BEGINNING), "valid_to": np.full(rows, END)}
    readable = np.ones(rows, bool)
    for role in roles:
        micros = times.read_times(column[role], zone, order)[0]
        if input.time_format:
            formatted = times.read_times(column[role], zone, pattern=input.time_format)[0]
            micros = np.where(formatted == times.NO_TIME, micros, formatted)
        codes, texts = values.ids(column[role][:1])
        is_open = values.matches(texts.fill_null(""), r"(?i)^([-0/.: ]*|-?infinity)$")[codes]
        readable &= (micros != times.NO_TIME) | is_open
        if role == "valid_to":
            local = times.to_local(micros, zone)
            micros = np.where(local % times.DAY == 0, times.to_utc(local + times.DAY, zone), micros + times.SECOND)
        bounds[role] = np.where(is_open, bounds[role], np.clip(micros // times.SECOND, BEGINNING, END))
    start, stop = bounds.values()
    return start, stop, readable & (start < stop)


def _swapped(lat: Floats, lon: Floats, zone: str) -> Bools:
    """The rows whose latitude and longitude have changed places, as their range, the zone or the other rows show."""
    given, turned = values.is_position(lat, lon), values.is_position(lon, lat)
    rows = np.flatnonzero(given | turned)
    if not len(rows):
        return turned
    lat, lon = np.where(given | turned, lat, 0), np.where(given | turned, lon, 0)

    def belongs_turned(lat: Floats, lon: Floats, centre: Floats) -> Bools:
        return (distance_km(points(lon, lat), centre) < NEAR_KM) & (distance_km(points(lat, lon), centre) > FAR_KM)

    middle = rows[np.lexsort((lon[rows], lat[rows]))[len(rows) // 2]]
    city = _city(zone)
    whole = 2 * given.sum() < len(rows) or (city is not None and bool(belongs_turned(lat[middle], lon[middle], city)))
    if whole:
        lat, lon = lon, lat
    if abs(lat[middle]) > 90:
        return turned & whole
    return turned & (belongs_turned(lat, lon, points(lat[middle], lon[middle])) ^ whole)


def _city(zone: str) -> Floats | None:
    """Where the city is that a time zone is named after."""
    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8")
    found = re.search(rf"([+-]\d\d)\d+([+-]\d\d\d)\d+\t{re.escape(zone)}\s", table)
    return points(np.array(float(found[1])), np.array(float(found[2]))) if found else None


def merge_cells(
    tables: Sequence[tuple[pd.DataFrame, tuple[int, int] | None]], known: pd.DataFrame | None
) -> pd.DataFrame:
    """One position at most for each cell and moment, from each snapshot's table and the seconds that its events span.

    A later table wins. Its undated rows do so only from its own events on, and those of a snapshot of older events
    only for their time, so that an antenna that moves does not take its past with it.
    """
    merged, latest = no_cells(), BEGINNING
    for rows, period in tables:
        if len(rows):
            start, stop = period or (BEGINNING, END)
            undated = (rows["start"] == BEGINNING) & (rows["stop"] == END)
            current = rows[undated].assign(start=start, stop=END if stop >= latest else stop)
            merged = _flatten([rows[undated], merged, current, rows[~undated]] if len(merged) else [rows])
            latest = max(latest, stop) if period else latest
    if known is None or known.empty:
        return merged
    seconds = {
        name: pd.to_datetime(known[column]).to_numpy("M8[s]").astype(np.int64)
        for name, column in (("start", "valid_from"), ("stop", "valid_to"))
    }
    periods = {
        name: np.where(seconds[name] == times.NO_TIME, end, seconds[name])
        for name, end in (("start", BEGINNING), ("stop", END))
    }
    return _flatten([known[["cell", "lat", "lon"]].assign(**periods).astype(TYPES), merged])


def _moment(cell: Ints, second: Ints) -> Ints:
    """One number that sorts by cell and then by time."""
    return (cell.astype(np.int64) << 35) + (second - BEGINNING)


def _flatten(layers: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Periods that do not overlap, by cell and time. A later row covers an earlier one."""
    rows = pd.concat(layers, ignore_index=True)
    cell = pd.factorize(rows["cell"], sort=True)[0]
    starts, stops = _moment(cell, rows["start"].to_numpy()), _moment(cell, rows["stop"].to_numpy())
    edges = pd.unique(np.sort(np.concatenate([starts, stops])))
    row, piece = expand_ranges(np.searchsorted(edges, starts), np.searchsorted(edges, stops))
    top = np.full(len(edges), -1)
    np.maximum.at(top, piece, row)
    piece = np.flatnonzero(top >= 0)
    position = np.nan_to_num(rows[["lat", "lon"]].to_numpy()[top[piece]])
    begins = np.r_[True, (np.diff(piece) > 1) | (position[1:] != position[:-1]).any(axis=1)]
    first, last = piece[begins], piece[np.r_[begins[1:], True]]
    seconds = edges % 2**35 + BEGINNING
    return rows.iloc[top[first]].assign(start=seconds[first], stop=seconds[last + 1]).reset_index(drop=True)


def cell_table(cells: pd.DataFrame) -> pa.Table:
    """`cell, lat, lon, valid_from, valid_to`. Periods are half-open, in UTC, and null where they are open."""
    cells = cells[cells["lat"].notna()]
    columns = {name: pa.array(cells[name], pa.string() if name == "cell" else None) for name in ("cell", "lat", "lon")}
    for name, seconds in (("valid_from", cells["start"].to_numpy()), ("valid_to", cells["stop"].to_numpy())):
        columns[name] = pa.array(seconds * times.SECOND, pa.timestamp("us"), mask=np.abs(seconds) == END)
    return pa.table(columns)


@dataclass(frozen=True)
class CellIndex:
    """A merged table as arrays, with a last row for what is not found."""

    numbers: Ints
    starts: Ints
    stops: Ints
    lat: Floats
    lon: Floats

    @classmethod
    def of(cls, cells: pd.DataFrame) -> "CellIndex":
        cell, numbers = pd.factorize(values.cell_numbers(pa.array(cells["cell"], pa.string())))
        starts, stops = (np.r_[_moment(cell, cells[end].to_numpy()), 2**62] for end in ("start", "stop"))
        return cls(np.asarray(numbers), starts, stops, np.r_[cells["lat"], np.nan], np.r_[cells["lon"], np.nan])

    def rows(self, numbers: Ints, micros: Ints) -> Ints:
        """The row for each cell at each time, or -1."""
        cell = pd.Index(self.numbers).get_indexer(pd.Index(numbers))
        moment = _moment(cell, micros // times.SECOND)
        row = np.searchsorted(self.starts, np.arange(len(self.numbers) + 1) << 35)[cell]
        later = np.flatnonzero(moment >= self.stops[row])
        row[later] = np.searchsorted(self.stops, moment[later], side="right")
        return np.where(moment >= self.starts[row], row, -1)

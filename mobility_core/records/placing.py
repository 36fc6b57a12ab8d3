"""Giving a shard's rows their positions and their order, and finding the rows that have no position or repeat."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Array, Bools, Floats, Ints
from mobility_core.records import values
from mobility_core.records.cell_history import CellIndex
from mobility_core.records.gathering import NO_GROUP, ShardRows
from mobility_core.records.speed import Tracks
from mobility_core.records.validation import REASONS

KEPT = -1  # in place of a reason


@dataclass(frozen=True)
class PlacedRows:
    """A shard's rows, sorted by user, time and position. Each array has a value for each row."""

    row: Ints  # an index into the `ShardRows`
    user: Ints
    time: Ints
    lat: Floats  # NaN if the row has no position
    lon: Floats
    is_fix: Bools  # whether the position is the row's own, and not its cell's
    group: Ints
    reason: Ints  # an index into REASONS, or KEPT

    def reject(self, chosen: Ints, reason: str) -> None:
        self.reason[chosen] = REASONS.index(reason)

    def rejected_as(self, reason: str) -> Ints:
        return np.flatnonzero(self.reason == REASONS.index(reason))

    @property
    def is_kept(self) -> Bools:
        return np.asarray(self.reason == KEPT)

    def tracks(self, chosen: Bools) -> Tracks:
        return Tracks(user=self.user[chosen], time=self.time[chosen], lat=self.lat[chosen], lon=self.lon[chosen])


def place_rows(rows: ShardRows, cells: CellIndex, is_fix: Bools) -> PlacedRows:
    """A row is at its own position where `is_fix` says so, and otherwise at its cell's."""
    cell_row = cells.rows(rows.cell_number, rows.time)
    lat = cells.lat[cell_row]
    lon = cells.lon[cell_row]
    np.copyto(lat, rows.lat, where=is_fix)
    np.copyto(lon, rows.lon, where=is_fix)

    order, repeats = _sort(rows, lat, lon, is_fix)
    placed = PlacedRows(
        row=order,
        user=rows.user[order],
        time=rows.time[order],
        lat=lat[order],
        lon=lon[order],
        is_fix=is_fix[order],
        group=rows.group[order],
        reason=np.full(len(order), KEPT, np.int8),
    )

    # Each reason overwrites those before it, so that a row ends with the first of REASONS that applies.
    unplaced = np.flatnonzero(np.isnan(placed.lat))
    is_listed = cell_row[order[unplaced]] >= 0
    names_no_cell = rows.cell_number[order[unplaced]] == values.cell_numbers(pa.nulls(1, pa.string()))
    placed.reject(unplaced[is_listed], "conflicting_cell")
    placed.reject(unplaced[~is_listed], "unknown_cell")
    placed.reject(repeats, "duplicate")
    placed.reject(unplaced[names_no_cell], "placeholder_position")  # the first pass let it by for its position alone
    return placed


def _sort(rows: ShardRows, lat: Floats, lon: Floats, is_fix: Bools) -> tuple[Ints, Ints]:
    """The order by user, time and position, and the places in that order of the rows that repeat the one before."""
    order, tied = _sort_by_user_and_second(rows.user, rows.time)
    tied_rows = order[tied]
    identity: dict[str, Array] = {
        "user": rows.user[tied_rows],
        "time": rows.time[tied_rows],
        "lat": np.nan_to_num(lat[tied_rows]),
        "lon": np.nan_to_num(lon[tied_rows]),
        "is_fix": is_fix[tied_rows],
        "cell": np.where(is_fix[tied_rows], 0, rows.cell_number[tied_rows]),
    }
    group = rows.group[tied_rows]
    preference = {  # which of the repeats is kept
        "has_no_group": group == NO_GROUP,
        "group": group,
        "cell_of_fix": rows.cell_number[tied_rows],
        "chunk": rows.chunk[tied_rows],
    }
    keys = pa.table(identity | preference)
    tie_order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    order[tied] = tied_rows[tie_order]

    is_repeat = np.ones(len(tied), bool)
    is_repeat[:1] = False
    for column in identity.values():
        ordered = column[tie_order]
        is_repeat[1:] &= ordered[1:] == ordered[:-1]
    return order, tied[is_repeat]


def _sort_by_user_and_second(user: Ints, time: Ints) -> tuple[Ints, Ints]:
    """The order by user and about the second, and the places in that order of the rows that tie with another.

    Both go into one integer, which sorts several times faster than two columns do. Its low 34 bits count units of
    2**20 microseconds, which is enough for 570 years.
    """
    key = time - time.min(initial=0)
    key >>= 20
    key |= np.left_shift(user, 34, dtype=np.int64)
    order = np.argsort(key)
    key = key[order]
    ties_with_next = key[1:] == key[:-1]
    is_tied = np.zeros(len(order), bool)
    is_tied[:-1] |= ties_with_next
    is_tied[1:] |= ties_with_next
    return order, np.flatnonzero(is_tied)

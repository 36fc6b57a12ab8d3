"""Finding placeholders: coordinates such as 1,1 or a country's centroid, which a system writes when it has none.

A placeholder is far from all the other positions. So is a true visit to a distant place, but people reach that in
a time that a flight allows. Both tests look at all the events, whichever shard they are in.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Bools, Floats, Ints, batches, find_sorted
from mobility_core.execution.shards import map_shards
from mobility_core.places.geometry import chord_km, distance_km, points
from mobility_core.records.cell_history import CellIndex
from mobility_core.records.chunks import open_chunk
from mobility_core.records.gathering import ParsedChunk, ShardIndex, gather
from mobility_core.records.placing import place_rows
from mobility_core.records.speed import AIRLINER_KMH

ISOLATION_KM = 1000  # a position is isolated unless a crowd of positions lies this near
CROWD = 4  # distinct positions. Placeholders such as 1,1 and -1,-1 may lie near each other
MIN_IMPOSSIBLE_SHARE = 0.1  # of the moves to and from a placeholder. A wrong clock can explain fewer
MAX_SPEED_KMH = 1.25 * AIRLINER_KMH  # with room for the fastest stretch of a flight
GLANCE_ROWS = 2000  # of a chunk, which are enough to show most of the crowded squares
CHUNKS_A_TASK = 16
SQUARES_A_ROW = 361  # of one degree, from longitude -180 to 180
SQUARES = 181 * SQUARES_A_ROW

# Here a position is the complex number `lat + 1j * lon`, so that NumPy can sort and compare it as one value.
NO_POSITIONS: Array = np.empty(0, complex)


def find_placeholder_fixes(chunks: Sequence[ParsedChunk], cells: CellIndex, shards: Sequence[ShardIndex]) -> Array:
    """The placeholders among the events' own positions, sorted, for `is_placeholder`."""
    suspects = _isolated_positions(chunks, cells)
    if not len(suspects):
        return NO_POSITIONS
    of_shards = map_shards(partial(_count_evidence, chunks, cells, suspects), shards)
    evidence = pd.concat(of_shards).groupby(level="suspect").sum()

    is_contrived = (np.abs(suspects.real) == np.abs(suspects.imag)) | (suspects.real * suspects.imag == 0)
    is_repeated = evidence["events"] > 1  # a single wrong fix is left to the speed filter
    # This also holds for a position with no moves at all, whose users are never seen anywhere else.
    is_not_travelled_to = evidence["impossible_moves"] >= MIN_IMPOSSIBLE_SHARE * evidence["moves"]
    chosen: Array = suspects[is_contrived | (is_repeated & is_not_travelled_to).to_numpy()]
    return chosen


def is_placeholder(placeholders: Array, lat: Floats, lon: Floats) -> Bools:
    if not len(placeholders):
        return np.zeros(len(lat), bool)
    return np.asarray(_index_among(placeholders, lat, lon) != NOT_FOUND)


def _index_among(positions: Array, lat: Floats, lon: Floats) -> Ints:
    """The index of each `lat, lon` among sorted positions, or NOT_FOUND."""
    index = np.full(len(lat), NOT_FOUND, np.int32)
    rows = np.flatnonzero(np.isin(lat, positions.real))
    index[rows] = find_sorted(positions, lat[rows] + 1j * lon[rows])
    return index


def _isolated_positions(chunks: Sequence[ParsedChunk], cells: CellIndex) -> Array:
    """The events' own positions that have no crowd of positions or cells around them, if any position has one."""
    tasks = [chunks[some] for some in batches(len(chunks), CHUNKS_A_TASK)]
    fixes = NO_POSITIONS
    for sketch in map_shards(_sketch_chunks, tasks):
        fixes = _thin_out(np.concatenate([fixes, sketch]))
    if not len(fixes):
        return NO_POSITIONS
    from scipy.spatial import KDTree

    everything = _thin_out(np.concatenate([fixes, _sketch(cells.lat, cells.lon)]))
    square = _square(everything.real, everything.imag)
    is_in_crowded_square = np.bincount(square)[square] >= CROWD
    # Which positions stand for a crowded square depends on the order of the rows. The square's corner does not.
    corner = np.floor(everything.real) + 1j * np.floor(everything.imag)
    settled = np.where(is_in_crowded_square, corner, everything)
    vectors = points(settled.real, settled.imag)
    reach_of_crowd, _ = KDTree(vectors).query(vectors, k=[CROWD])
    is_isolated = reach_of_crowd.ravel() > chord_km(ISOLATION_KM)
    if is_isolated.all():
        return NO_POSITIONS
    return np.intersect1d(everything[is_isolated], fixes)


def _sketch_chunks(chunks: Sequence[ParsedChunk]) -> Array:
    sketches = [NO_POSITIONS]
    for chunk in chunks:
        if chunk.events.exists():
            batch = open_chunk(chunk.events)
            if "lat" in batch.schema.names:
                is_wanted = chunk.interval.holds(batch["time"].to_numpy())
                sketches.append(_sketch(batch["lat"].to_numpy()[is_wanted], batch["lon"].to_numpy()[is_wanted]))
    return _thin_out(np.concatenate(sketches))


def _sketch(lat: Floats, lon: Floats) -> Array:
    """As `_thin_out`, for many rows. A glance at a few of them saves sorting the rows of the crowded squares."""
    is_position = ~np.isnan(lat)
    if not is_position.all():
        lat = lat[is_position]
        lon = lon[is_position]
    some = slice(None, None, 1 + len(lat) // GLANCE_ROWS)
    glance = _thin_out(lat[some] + 1j * lon[some])
    is_crowded = np.bincount(_square(glance.real, glance.imag), minlength=SQUARES) >= CROWD
    others = np.flatnonzero(~is_crowded[_square(lat, lon)])
    return _thin_out(np.concatenate([glance, pd.unique(lat[others] + 1j * lon[others])]))


def _thin_out(positions: Array) -> Array:
    """The distinct positions, but no more than CROWD in each square of one degree."""
    positions = np.unique(positions)
    square = _square(positions.real, positions.imag)
    order = np.argsort(square, kind="stable")
    square = square[order]
    rank_in_square = np.arange(len(square)) - np.searchsorted(square, square)
    return positions[order[rank_in_square < CROWD]]


def _square(lat: Floats, lon: Floats) -> Ints:
    row = np.floor(lat).astype(np.int32) + 90
    column = np.floor(lon).astype(np.int32) + 180
    return row * SQUARES_A_ROW + column


def _count_evidence(
    chunks: Sequence[ParsedChunk], cells: CellIndex, suspects: Array, shard: ShardIndex
) -> pd.DataFrame:
    """For each suspect position: a shard's events there, its moves to and from there, and the impossible moves."""
    rows = gather(chunks, shard, "label")
    has_suspect = np.zeros(len(rows.user_numbers), bool)
    has_suspect[rows.user[is_placeholder(suspects, rows.lat, rows.lon)]] = True
    rows = rows.take(np.flatnonzero(has_suspect[rows.user]))
    placed = place_rows(rows, cells, is_fix=~np.isnan(rows.lat))
    kept = np.flatnonzero(placed.is_kept)
    tracks = placed.tracks(placed.is_kept)
    suspect = np.where(placed.is_fix[kept], _index_among(suspects, tracks.lat, tracks.lon), NOT_FOUND)

    start = np.flatnonzero((suspect[1:] != suspect[:-1]) & (tracks.user[1:] == tracks.user[:-1]))
    end = start + 1
    is_impossible = tracks.is_too_fast(start, end, MAX_SPEED_KMH)

    # An event whose cell is far from its own position counts as one more move, and an impossible one.
    there = np.flatnonzero(suspect != NOT_FOUND)
    cell_row = cells.rows(rows.cell_number[placed.row[kept[there]]], tracks.time[there])
    cell_points = points(cells.lat[cell_row], cells.lon[cell_row])
    contradicted = there[distance_km(cell_points, points(tracks.lat[there], tracks.lon[there])) > ISOLATION_KM]

    def count(*events: Ints) -> Ints:
        found = suspect[np.concatenate(events)]
        return np.bincount(found[found != NOT_FOUND], minlength=len(suspects))

    counts = {
        "events": count(there),
        "moves": count(start, end, contradicted),
        "impossible_moves": count(start[is_impossible], end[is_impossible], contradicted),
    }
    return pd.DataFrame(counts).rename_axis("suspect")

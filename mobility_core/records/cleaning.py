"""The second pass: one shard's events are placed, sorted, and rid of duplicates and impossible hops."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mobility_core.arrays import Array, Bools, Floats, Ints, expand_ranges
from mobility_core.errors import DataError
from mobility_core.execution.shards import shard_name
from mobility_core.execution.threads import in_threads
from mobility_core.places.geometry import KM_PER_DEGREE, distance_km, points
from mobility_core.records import times, values
from mobility_core.records.cells import CellIndex
from mobility_core.records.countries import group_of
from mobility_core.records.parsing import open_chunk, run_of_shard
from mobility_core.records.settings import GroupCodes
from mobility_core.records.validation import REASONS

MAX_EVENTS_A_USER = 5_000_000
MIN_HOP_KM = 10
QUARANTINE = pa.schema(
    {
        "user": pa.int64(),
        "user_id": pa.string(),
        "time": pa.timestamp("us"),
        "cell": pa.string(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "group": pa.string(),
        "reason": pa.string(),
        "source": pa.string(),
        "text": pa.string(),
    }
)
_QUICK_TO_READ = {
    "use_dictionary": ["user", "user_id", "lat", "lon", "group"],
    "column_encoding": {"time": "DELTA_BINARY_PACKED"},
    "compression": "none",
    "row_group_size": 2**19,
    "write_statistics": False,
    "store_schema": False,
}


@dataclass(frozen=True)
class Cleaner:
    chunks: Sequence[tuple[int, Path]]
    """The number of each chunk's file, and its path without the ending."""
    sources: Sequence[str]
    cells: CellIndex
    group_codes: GroupCodes
    timezone: str
    max_speed_kmh: float | None
    shards: int
    out: Path


@dataclass(frozen=True)
class Cleaned:
    rejected: Counter[tuple[int, str]]
    """By file and reason, without those of the first pass."""
    users: int
    events_a_day: Counter[int]
    users_a_day: Counter[int]
    span: tuple[int, ...]
    """The first and the last time, if there are any."""


@dataclass(frozen=True)
class _Gathered:
    """A shard's parsed rows. `user` and `group` index the sorted tables beside them; `cell` indexes its chunk's ids."""

    rows: dict[str, Array]
    user_numbers: Ints
    user_ids: pa.Array
    groups: pa.Array


def clean_shards(cleaner: Cleaner, shards: Sequence[int]) -> list[Cleaned]:
    return list(in_threads(partial(_clean_shard, cleaner), shards))


def _clean_shard(cleaner: Cleaner, shard: int) -> Cleaned:
    found = _gather(cleaner, shard)
    rows = found.rows
    lat, lon, site = _locate(rows, cleaner.cells)
    order, repeated = _sort(rows, lat, lon)
    user, time, lat, lon = rows["user"][order], rows["time"][order], lat[order], lon[order]

    reason = np.full(len(order), -1, np.int8)
    lost = np.flatnonzero(np.isnan(lat))
    reason[lost] = np.where(site[order[lost]] < 0, REASONS.index("unknown_cell"), REASONS.index("conflicting_cell"))
    reason[repeated] = REASONS.index("duplicate")
    kept = np.flatnonzero(reason < 0)
    if cleaner.max_speed_kmh is not None:
        hops = lone_hops(user[kept], time[kept], lat[kept], lon[kept], cleaner.max_speed_kmh)
        reason[kept[hops]] = REASONS.index("too_fast")
        kept = np.delete(kept, hops)

    def table(at: Ints) -> dict[str, pa.Array]:
        users, group = user[at], rows["group"][order[at]]
        return {
            "user": pa.array(found.user_numbers[users]),
            "user_id": pa.DictionaryArray.from_arrays(users, found.user_ids, safe=False),
            "time": pa.array(time[at].view("M8[us]")),
            "lat": pa.array(lat[at], from_pandas=True),
            "lon": pa.array(lon[at], from_pandas=True),
            "is_fix": pa.array(rows["is_fix"][order[at]]),
            "group": pa.DictionaryArray.from_arrays(group, found.groups, group == len(found.groups), safe=False),
        }

    with (cleaner.out / "events" / shard_name(shard)).open("wb") as sink:
        pq.write_table(pa.table(table(kept)), sink, **_QUICK_TO_READ)

    dropped = np.flatnonzero(reason >= 0)
    dropped = dropped[np.argsort(order[dropped])]
    chunk = rows["chunk"][order[dropped]]
    file = np.array([file for file, _ in cleaner.chunks], np.int64)[chunk]
    more = {
        "cell": _cell_ids(cleaner, chunk, rows["cell"][order[dropped]]),
        "reason": pa.array(REASONS).take(reason[dropped]),
        "source": pa.array(cleaner.sources, pa.string()).take(file),
    }
    _write_quarantine(cleaner, shard, pa.table(table(dropped) | more))
    counts = np.bincount(file * len(REASONS) + reason[dropped])
    rejected = {
        (at // len(REASONS), REASONS[at % len(REASONS)]): int(counts[at]) for at in np.flatnonzero(counts).tolist()
    }
    return _describe(Counter(rejected), user[kept], time[kept], cleaner.timezone)


def _gather(cleaner: Cleaner, shard: int) -> _Gathered:
    kinds = {
        "user": np.int32,
        "time": np.int64,
        "chunk": np.int32,
        "cell": np.int32,
        "cell_number": np.int64,
        "group": np.int32,
    }
    pieces: list[dict[str, Array]] = [{name: np.empty(0, kind) for name, kind in kinds.items()}]
    numbers, ids = [np.empty(0, np.int64)], [pa.array([], pa.string())]
    users, groups, crowded = 0, dict[str | None, int](), Counter[int]()
    for chunk, (file, stem) in enumerate(cleaner.chunks):
        if not (path := stem.with_suffix(".events")).exists():
            continue
        batch = open_chunk(path)
        table, index = batch["user"].dictionary, batch["user"].indices.to_numpy()
        run = run_of_shard(table.field("slot").to_numpy(), shard, cleaner.shards)
        own = run.start + np.flatnonzero(table.field("number").to_numpy()[run] % cleaner.shards == shard)
        starts, stops = (np.searchsorted(index, own.astype(np.int32), side) for side in ("left", "right"))
        own, starts, stops = own[stops > starts], starts[stops > starts], stops[stops > starts]
        numbers.append(table.field("number").to_numpy()[own])
        ids.append(table.field("id").take(own))
        crowded.update(
            {int(numbers[-1][at]): int(stops[at] - starts[at]) for at in np.flatnonzero(stops - starts > 1000)}
        )
        if max(crowded.values(), default=0) > MAX_EVENTS_A_USER:
            raise DataError(
                f"{cleaner.sources[file]}: one user has over {MAX_EVENTS_A_USER:,} events, so the id is not one "
                "device's. Remove its rows, or check input.columns.user."
            )
        owner, at = expand_ranges(starts, stops)
        cell = batch["cell"].indices.to_numpy()[at]
        labels = [groups.setdefault(label, len(groups)) for label in batch["group"].dictionary.to_pylist()]
        piece = {
            "user": (owner + users).astype(np.int32),
            "chunk": np.full(len(at), chunk, np.int32),
            "cell": cell,
            "cell_number": batch["cell"].dictionary.field("number").to_numpy()[cell],
            "group": np.array(labels, np.int32)[batch["group"].indices.to_numpy()[at]],
        }
        pieces.append(
            piece | {name: batch[name].to_numpy()[at] for name in ("time", "lat", "lon") if name in batch.schema.names}
        )
        users += len(own)

    rows = {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in kinds if name != "time"}
    for name in ("lat", "lon") if any("lat" in piece for piece in pieces) else ():
        rows[name] = np.concatenate([p.pop(name) if name in p else np.full(len(p["time"]), np.nan) for p in pieces])
    rows["time"] = np.concatenate([piece.pop("time") for piece in pieces])
    rows["is_fix"] = ~np.isnan(rows["lat"]) if "lat" in rows else np.zeros(len(rows["time"]), bool)
    user_numbers, first, rank = np.unique(np.concatenate(numbers), return_index=True, return_inverse=True)
    rows["user"] = rank.astype(np.int32)[rows["user"]]
    named = [group_of(label, cleaner.group_codes) for label in groups]
    ranks = {name: rank for rank, name in enumerate(sorted(filter(None, set(named))))}
    rows["group"] = np.array([ranks.get(name or "", len(ranks)) for name in named], np.int32)[rows["group"]]
    return _Gathered(rows, user_numbers, pa.concat_arrays(ids).take(first), pa.array(list(ranks), pa.string()))


def _locate(rows: dict[str, Array], cells: CellIndex) -> tuple[Floats, Floats, Ints]:
    """An event's own position, or else its cell's; and its row in the cell table."""
    site = cells.rows(rows["cell_number"], rows["time"])
    lat, lon = cells.lat[site], cells.lon[site]
    if "lat" in rows:
        lat, lon = np.where(rows["is_fix"], rows["lat"], lat), np.where(rows["is_fix"], rows["lon"], lon)
    return lat, lon, site


def _sort(rows: dict[str, Array], lat: Floats, lon: Floats) -> tuple[Ints, Ints]:
    """The order by user, time and position, and the places in it of the rows that repeat the one before.

    One integer, of the user and about the second, orders most rows. The other columns are compared only in its ties.
    """
    time = rows["time"]
    coarse = rows["user"].astype(np.int64) << 34 | (time - time.min(initial=0)) >> 20
    order = np.argsort(coarse)
    coarse = coarse[order]
    same = np.flatnonzero(coarse[1:] == coarse[:-1])
    is_tied = np.zeros(len(order), bool)
    is_tied[same] = is_tied[same + 1] = True
    tied = np.flatnonzero(is_tied)
    at = order[tied]
    keys = [coarse[tied], time[at], np.nan_to_num(lat[at]), np.nan_to_num(lon[at])]
    keys += [rows["is_fix"][at], np.where(rows["is_fix"][at], 0, rows["cell_number"][at])]
    table = pa.table({str(n): key for n, key in enumerate([*keys, rows["group"][at], rows["chunk"][at]])})
    exact = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    order[tied] = at[exact]
    repeats: Bools = np.logical_and.reduce([key[exact[1:]] == key[exact[:-1]] for key in keys])
    return order, tied[1:][repeats]


def lone_hops(user: Ints, micros: Ints, lat: Floats, lon: Floats, max_speed_kmh: float) -> Ints:
    """The indices of sorted events that are too far and too fast both there and back.

    An event on the way of a flight or a train stays, because the next one is not back where the last one was.
    """

    def reach_km(gap: Ints) -> Floats:
        return np.asarray(np.maximum(gap * (max_speed_kmh / times.HOUR), MIN_HOP_KM))

    def leg(a: Ints, b: Ints) -> tuple[Floats, Bools]:
        km = distance_km(points(lat[a], lon[a]), points(lat[b], lon[b]))
        return km, km > reach_km(micros[b] - micros[a])

    at_most_km = (np.abs(np.diff(lat)) + np.abs(np.diff(lon))) * KM_PER_DEGREE
    suspect = (at_most_km > reach_km(np.diff(micros))) & (user[1:] == user[:-1])
    at = np.flatnonzero(suspect[:-1] & suspect[1:]) + 1
    (there_km, fast_there), (back_km, fast_back), (past_km, fast_past) = (
        leg(at - 1, at),
        leg(at, at + 1),
        leg(at - 1, at + 1),
    )
    at = at[fast_there & fast_back & (~fast_past | (2 * past_km < np.minimum(there_km, back_km)))]
    # Between two hops the device is back where it was: of a run of suspects, every second one is true.
    first_of_run = np.maximum.accumulate(np.where(np.diff(at, prepend=-1) > 1, at, 0))
    return np.extract((at - first_of_run) % 2 == 0, at)


def _cell_ids(cleaner: Cleaner, chunk: Ints, cell: Ints) -> pa.Array:
    """The ids of rows that are in the order of their chunks."""
    chunks, starts = np.unique(chunk, return_index=True)
    ids = [
        open_chunk(cleaner.chunks[number][1].with_suffix(".events"))["cell"].dictionary.field("id").take(codes)
        for number, codes in zip(chunks, np.split(cell, starts)[1:], strict=True)
    ]
    return pa.chunked_array(ids, pa.string())


def _write_quarantine(cleaner: Cleaner, shard: int, dropped: pa.Table) -> None:
    """The rows of this pass, then those of the first. Rows with no user are in shard 0."""

    def conform(table: pa.Table) -> pa.Table:
        names = table.column_names
        columns = [table[f.name].cast(f.type) if f.name in names else pa.nulls(len(table), f.type) for f in QUARANTINE]
        return pa.table(columns, schema=QUARANTINE)

    with (
        (cleaner.out / "rejected" / shard_name(shard)).open("wb") as sink,
        pq.ParquetWriter(sink, QUARANTINE) as writer,
    ):
        waiting = [conform(dropped)]
        for file, stem in cleaner.chunks:
            if (path := stem.with_suffix(".rejected")).exists():
                batch = open_chunk(path)
                batch = batch[run_of_shard(batch["slot"].to_numpy(), shard, cleaner.shards)]
                table = pa.table(batch.filter(batch["user"].fill_null(0).to_numpy() % cleaner.shards == shard))
                codes, labels = values.encoded(table["group"])
                groups = pa.array([group_of(label, cleaner.group_codes) for label in labels.to_pylist()], pa.string())
                table = table.drop_columns("group").append_column("group", groups.take(codes))
                waiting.append(conform(table.append_column("source", pa.repeat(cleaner.sources[file], len(table)))))
            if sum(map(len, waiting[1:])) > 2**18:
                writer.write_table(pa.concat_tables(waiting))
                waiting = [QUARANTINE.empty_table()]
        writer.write_table(pa.concat_tables(waiting))


def _describe(rejected: Counter[tuple[int, str]], user: Ints, time: Ints, zone: str) -> Cleaned:
    if not len(user):
        return Cleaned(rejected, 0, Counter(), Counter(), ())
    day = times.to_local(time, zone) // times.DAY
    first, new_user = int(day.min()), np.r_[True, user[1:] != user[:-1]]

    def by_day(days: Ints) -> Counter[int]:
        return +Counter(dict(enumerate(np.bincount(days - first).tolist(), first)))

    new_day = new_user | np.r_[True, day[1:] != day[:-1]]
    return Cleaned(rejected, int(new_user.sum()), by_day(day), by_day(day[new_day]), (int(time.min()), int(time.max())))

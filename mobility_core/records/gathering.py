"""Collecting one shard's rows from the chunks that the first pass wrote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Array, Floats, Ints, expand_ranges, run_starts
from mobility_core.errors import DataError
from mobility_core.records.chunks import open_chunk, run_of_shard
from mobility_core.records.countries import group_of
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.settings import GroupCodes

MAX_EVENTS_A_USER = 5_000_000  # a shard must fit in memory, and holds all the events of its users
BUSY_USER_EVENTS = 1000  # in one chunk. Only users with more are watched for the limit above
NO_GROUP = -1


class ParsedChunk(NamedTuple):
    """A part of a file, as the first pass left it. Each of its two files is there only if it has rows."""

    file: int  # an index into the files that are read
    file_name: str
    stem: Path
    interval: Interval = ALL_TIME  # its rows at other times are passed over

    @property
    def events(self) -> Path:
        return self.stem.with_suffix(".events")

    @property
    def rejected(self) -> Path:
        return self.stem.with_suffix(".rejected")


class ShardIndex(NamedTuple):
    """The users whose number leaves `remainder` when it is divided by `shards`."""

    remainder: int
    shards: int


@dataclass(frozen=True)
class ShardRows:
    """A shard's parsed rows, chunk after chunk. The first eight arrays have a value for each row."""

    user: Ints  # an index into `user_numbers` and `user_ids`
    time: Ints  # microseconds since 1970, in UTC
    lat: Floats  # the row's own position, or NaN
    lon: Floats
    cell_number: Ints  # the hash of the cell's id
    group: Ints  # an index into `groups`, or NO_GROUP
    chunk: Ints  # an index into the chunks
    cell_in_chunk: Ints  # an index into that chunk's cell ids

    user_numbers: Ints  # rising
    user_ids: pa.Array
    groups: pa.Array  # in alphabetical order

    def take(self, chosen: Ints) -> Self:
        return replace(
            self,
            user=self.user[chosen],
            time=self.time[chosen],
            lat=self.lat[chosen],
            lon=self.lon[chosen],
            cell_number=self.cell_number[chosen],
            group=self.group[chosen],
            chunk=self.chunk[chosen],
            cell_in_chunk=self.cell_in_chunk[chosen],
        )


@dataclass(frozen=True)
class _ChunkRows:
    """The rows that one chunk gives a shard. `columns` are named as in `ShardRows`, and index this chunk's lists."""

    columns: dict[str, Array]
    user_numbers: Ints
    user_ids: pa.Array
    events_a_user: Ints
    groups: list[str | None]


def gather(chunks: Sequence[ParsedChunk], shard: ShardIndex, group_codes: GroupCodes) -> ShardRows:
    pieces = []
    busy_users = Counter[int]()
    for number, chunk in enumerate(chunks):
        if chunk.events.exists():
            piece = _take_rows(chunk, number, shard, group_codes)
            _watch_busy_users(busy_users, piece, chunk.file_name)
            pieces.append(piece)
    return _join(pieces)


def cell_ids(chunks: Sequence[ParsedChunk], rows: ShardRows, chosen: Ints) -> pa.ChunkedArray:
    """The cell ids of the chosen rows, whose indices must be rising. A row that names no cell gives null."""
    chunk = rows.chunk[chosen]
    starts = run_starts(chunk)
    stops = np.append(starts, len(chosen))[1:]
    ids = []
    for start, stop in zip(starts, stops, strict=True):
        ids_of_chunk = open_chunk(chunks[chunk[start]].events)["cell"].dictionary.field("id")
        ids.append(ids_of_chunk.take(rows.cell_in_chunk[chosen[start:stop]]))
    return pa.chunked_array(ids, pa.string())


def _take_rows(chunk: ParsedChunk, chunk_number: int, shard: ShardIndex, group_codes: GroupCodes) -> _ChunkRows:
    """A chunk's rows are ordered by user, so each of the shard's users has one range of rows."""
    batch = open_chunk(chunk.events)
    users = batch["user"].dictionary
    user_numbers = users.field("number").to_numpy()
    candidates = run_of_shard(users.field("slot").to_numpy(), shard.remainder, shard.shards)
    own = candidates.start + np.flatnonzero(user_numbers[candidates] % shard.shards == shard.remainder)

    user_of_row = batch["user"].indices.to_numpy()
    own = own.astype(user_of_row.dtype)  # or the search would convert the whole column
    starts = np.searchsorted(user_of_row, own, side="left")
    stops = np.searchsorted(user_of_row, own, side="right")
    has_rows = stops > starts
    user, taken = expand_ranges(starts[has_rows], stops[has_rows])
    if chunk.interval != ALL_TIME:
        is_wanted = chunk.interval.holds(batch["time"].to_numpy()[taken])
        user = user[is_wanted]
        taken = taken[is_wanted]

    cell = batch["cell"].indices.to_numpy()[taken]
    columns = {
        "user": user.astype(np.int32),
        "cell_number": batch["cell"].dictionary.field("number").to_numpy()[cell],
        "group": batch["group"].indices.to_numpy()[taken],
        "chunk": np.full(len(taken), chunk_number, np.int32),
        "cell_in_chunk": cell,
    }
    for name in ("time", "lat", "lon"):
        if name in batch.schema.names:
            columns[name] = batch[name].to_numpy()[taken]
    return _ChunkRows(
        columns=columns,
        user_numbers=user_numbers[own[has_rows]],
        user_ids=users.field("id").take(own[has_rows]),
        events_a_user=(stops - starts)[has_rows],
        groups=[group_of(label, group_codes) for label in batch["group"].dictionary.to_pylist()],
    )


def _watch_busy_users(busy_users: Counter[int], piece: _ChunkRows, file_name: str) -> None:
    """Add a chunk's busy users to the count, and refuse one with more events than a device can have."""
    for user in np.flatnonzero(piece.events_a_user > BUSY_USER_EVENTS):
        number = int(piece.user_numbers[user])
        busy_users[number] += int(piece.events_a_user[user])
        if busy_users[number] > MAX_EVENTS_A_USER:
            raise DataError(
                f"{file_name}: one user has over {MAX_EVENTS_A_USER:,} events, so the id is not one device's. "
                "Remove its rows, or check input.columns.user."
            )


def _join(pieces: Sequence[_ChunkRows]) -> ShardRows:
    """Lay the chunks' rows end to end, with one list of users and one of groups. The pieces are used up."""
    all_numbers = _concatenate([piece.user_numbers for piece in pieces], np.int64)
    all_ids = pa.chunked_array([piece.user_ids for piece in pieces], pa.string())
    user_numbers, first_mention = np.unique(all_numbers, return_index=True)
    groups = sorted({group for piece in pieces for group in piece.groups if group})
    group_index: dict[str | None, int] = {group: index for index, group in enumerate(groups)}
    for piece in pieces:
        new_user = np.searchsorted(user_numbers, piece.user_numbers).astype(np.int32)
        new_group = np.array([group_index.get(group, NO_GROUP) for group in piece.groups], np.int32)
        piece.columns["user"] = new_user[piece.columns["user"]]
        piece.columns["group"] = new_group[piece.columns["group"]]

    def column(name: str, dtype: type[np.generic]) -> Array:
        return _concatenate([piece.columns.pop(name) for piece in pieces], dtype)

    lat = _coordinate(pieces, "lat")
    lon = _coordinate(pieces, "lon")
    return ShardRows(
        user=column("user", np.int32),
        time=column("time", np.int64),
        lat=lat,
        lon=lon,
        cell_number=column("cell_number", np.int64),
        group=column("group", np.int32),
        chunk=column("chunk", np.int32),
        cell_in_chunk=column("cell_in_chunk", np.int32),
        user_numbers=user_numbers,
        user_ids=all_ids.take(first_mention).combine_chunks(),
        groups=pa.array(groups, pa.string()),
    )


def _coordinate(pieces: Sequence[_ChunkRows], name: str) -> Floats:
    """NaN for the rows of chunks without positions. Where no chunk has any, the result takes no memory."""
    lengths = [len(piece.columns["time"]) for piece in pieces]
    if not any(name in piece.columns for piece in pieces):
        return np.broadcast_to(np.nan, sum(lengths))
    parts = []
    for piece, length in zip(pieces, lengths, strict=True):
        parts.append(piece.columns.pop(name, np.broadcast_to(np.nan, length)))
    return np.concatenate(parts)


def _concatenate(parts: Sequence[Array], dtype: type[Any]) -> Array:
    return np.concatenate(parts) if parts else np.empty(0, dtype)

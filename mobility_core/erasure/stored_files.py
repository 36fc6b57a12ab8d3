"""Erasing rows from parsed files, which may be all that is left of a delivery."""

import secrets
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Ints
from mobility_core.erasure.target import Target
from mobility_core.records import parse_cache, values
from mobility_core.records.chunks import open_chunk, write_chunk
from mobility_core.records.forgotten import Forgotten, keys_of
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.times import HOUR, NO_TIME

_FIELD_BREAK = r"[\s;|,]"


class RowsByAge(NamedTuple):
    expired: int
    recent: int
    undated: int


class _ChunkErasure(NamedTuple):
    path: Path
    rows: pa.RecordBatch
    goes: Bools
    is_changed: bool  # it may be so with no row to drop, if its list of users has a forgotten one


@dataclass(frozen=True)
class StoredErasure:
    """What is to go from some parsed files."""

    files: Sequence[StoredFile]
    target: Target

    @cached_property
    def rows(self) -> int:
        return sum(int(chunk.goes.sum()) for file in self.files for chunk in self._chunks(file))

    def apply(self) -> list[StoredFile]:
        """The files that are left. A changed one is a new entry of the cache, so readers go on seeing the old one."""
        return [file for file in map(self._erase, self.files) if _chunk_paths(file)]

    def _erase(self, file: StoredFile) -> StoredFile:
        if not any(chunk.is_changed for chunk in self._chunks(file)):
            return file
        folder = parse_cache.entry_for(file.folder.parent, secrets.token_hex())
        folder.mkdir()
        hours = Counter[int]()
        for chunk in self._chunks(file):
            kept = pa.table(chunk.rows.filter(~chunk.goes))
            if chunk.is_changed:
                write_chunk(_without_unused_values(kept), folder / chunk.path.name)
            else:
                shutil.copyfile(chunk.path, folder / chunk.path.name)
            if chunk.path.suffix == ".events":
                hour, rows = np.unique(kept["time"].to_numpy() // HOUR, return_counts=True)
                hours.update(dict(zip(hour.tolist(), rows.tolist(), strict=True)))
        return replace(file, folder=folder, hours=dict(sorted(hours.items())))

    def _chunks(self, file: StoredFile) -> Iterator[_ChunkErasure]:
        has_expired_rows = self.target.has_age_limit and count_by_age(file, self.target.before).expired > 0
        for path in _chunk_paths(file):
            rows = open_chunk(path)
            if path.suffix == ".events":
                is_forgotten = self.target.forgotten.has_keys(_user_keys(rows))
                goes = is_forgotten[rows["user"].indices.to_numpy()] | (rows["time"].to_numpy() < self.target.before)
                yield _ChunkErasure(path, rows, goes, is_changed=bool(goes.any() or is_forgotten.any()))
            else:
                goes = self.target.holds(rows["user"].fill_null(0).to_numpy(), _times(rows), has_expired_rows)
                goes |= _is_malformed_line_of(self.target.forgotten, rows)
                yield _ChunkErasure(path, rows, goes, is_changed=bool(goes.any()))


def count_by_age(file: StoredFile, before: int) -> RowsByAge:
    """The parsed and the rejected rows on each side of a whole hour."""
    expired = sum(rows for hour, rows in file.hours.items() if hour * HOUR < before)
    recent = sum(file.hours.values()) - expired
    rejected_times = [_times(open_chunk(path)) for path in _chunk_paths(file) if path.suffix == ".rejected"]
    times = np.concatenate([np.empty(0, np.int64), *rejected_times])
    dated = times[times != NO_TIME]
    return RowsByAge(
        expired=expired + int((dated < before).sum()),
        recent=recent + int((dated >= before).sum()),
        undated=len(times) - len(dated),
    )


def count_known_users(files: Sequence[StoredFile], ids: Sequence[str]) -> int:
    """How many of these users the files have."""
    keys_by_user = list(map(keys_of, ids))
    unseen = np.concatenate([np.empty(0, np.int64), *keys_by_user])
    for file in files:
        for path in _chunk_paths(file):
            if path.suffix == ".events":
                unseen = unseen[~np.isin(unseen, _user_keys(open_chunk(path)))]
    unseen_keys = set(unseen.tolist())
    return sum(not unseen_keys.issuperset(keys.tolist()) for keys in keys_by_user)


def _chunk_paths(file: StoredFile) -> list[Path]:
    chunks = chunks_of([file]) if file.folder.is_dir() else []
    return [path for chunk in chunks for path in (chunk.events, chunk.rejected) if path.exists()]


def _user_keys(events: pa.RecordBatch) -> Ints:
    return np.asarray(events["user"].dictionary.field("number").to_numpy())


def _times(rejected: pa.RecordBatch) -> Ints:
    return np.asarray(rejected["time"].cast(pa.int64()).fill_null(NO_TIME).to_numpy())


def _is_malformed_line_of(forgotten: Forgotten, rejected: pa.RecordBatch) -> Bools:
    """Nothing here tells which field of such a line is the user's, so any counts."""
    lines = values.blank(rejected["text"], ~values.mask(pc.equal(rejected["reason"], "malformed_row")))
    fields = pc.split_pattern_regex(lines, _FIELD_BREAK)
    is_named = forgotten.is_mentioned_in(pa.chunked_array([rejected["text"]]))
    is_id = forgotten.has_users([pa.chunked_array([fields.flatten()])])
    is_named[pc.list_parent_indices(fields).to_numpy()[is_id]] = True
    return is_named


def _without_unused_values(table: pa.Table) -> pa.Table:
    """The values of each dictionary keep their order, which the order of the rows relies on."""
    for position, column in enumerate(table.columns):
        if pa.types.is_dictionary(column.type) and len(table):
            coded = column.combine_chunks()
            used, indices = np.unique(coded.indices.to_numpy(), return_inverse=True)
            compact = pa.DictionaryArray.from_arrays(indices.astype(np.int32), coded.dictionary.take(used))
            table = table.set_column(position, table.column_names[position], compact)
    return table

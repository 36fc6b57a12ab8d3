"""The store's account of each week: its counts, and its part of the quarantine.

A week has a key, which is a hash of all that can change its account: the files with rows in or near it, the positions
of the cells that those files name, the settings and the code. Only a week with a new key is cleaned again.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Array, Ints
from mobility_core.execution.shards import shard_files, shard_name
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.files import atomic_write, read_json, remove, scratch_folder, write_json
from mobility_core.hashing import digest
from mobility_core.records import times, values
from mobility_core.records.chunks import open_chunk
from mobility_core.records.cleaning import Cleaner, CleanShard
from mobility_core.records.counting import WeeklyCounts, add_shards
from mobility_core.records.gathering import ShardIndex
from mobility_core.records.intervals import ALL_TIME, around_weeks, local_day, week_of
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.quarantine import QUARANTINE, conform, write_quarantine
from mobility_core.records.settings import Clean
from mobility_core.records.snapshots import ParsedRecords
from mobility_core.records.speed import reach_in_time
from mobility_core.source_code import fingerprint

_KEYS_FILE = "keys.json"
_EVERYBODY = ShardIndex(remainder=0, shards=1)


def account_by_week(records: ParsedRecords, clean: Clean, placeholders: Array, store: Path) -> WeeklyCounts:
    """Bring `weeks/` and `rejected/` in the folder `store` up to date, and give the counts of all the weeks."""
    file_keys = _file_keys(records.stored_files)
    files_by_week = _files_by_week(records.stored_files, clean)
    week_keys = _week_keys(files_by_week, records, clean, placeholders)
    saved_keys = _saved_keys(store / "weeks")
    stale = {week: key for week, key in week_keys.items() if saved_keys.get(week) != key}
    current = week_keys.keys() - stale.keys()

    quarantine = store / "rejected"
    quarantine.mkdir(exist_ok=True)
    needed_files = sorted({file for week in stale for file in files_by_week[week]})
    counts = _clean_weeks(stale, needed_files, records, clean, placeholders, quarantine)
    if current:
        counts = WeeklyCounts.join([_load_counts(store / "weeks", current, file_keys), counts])
    _quarantine_unparsed_rows(records, file_keys, quarantine)
    _save_counts(store / "weeks", counts, week_keys, file_keys)

    used_keys = {*week_keys.values(), *map(partial(_unparsed_key, records), file_keys)}
    for path in list(quarantine.iterdir()):
        key, _, _ = path.name.partition("-")
        if key not in used_keys:
            remove(path)
    return counts


def placed_file_keys(files: Sequence[StoredFile], cells: pd.DataFrame) -> list[str]:
    """A key for each file, which changes with its rows, and with the positions of the cells that they name."""
    cell_numbers = pd.Index(values.cell_numbers(pa.array(cells["cell"], pa.string())))
    return [
        digest(key, _positions_key(file, cells, cell_numbers))
        for key, file in zip(_file_keys(files), files, strict=True)
    ]


def _file_keys(files: Sequence[StoredFile]) -> list[str]:
    """A key for each file that does not change when others come and go. Even two equal files have one each."""
    seen = Counter[str]()
    keys = []
    for file in files:
        key = digest(file.folder.name, file.name)
        seen[key] += 1
        keys.append(digest(key, str(seen[key])))
    return keys


def _files_by_week(files: Sequence[StoredFile], clean: Clean) -> dict[int, list[int]]:
    """For each week that may have rows, the indices of the files whose rows can change its account."""
    reach_days = math.ceil(reach_in_time(clean.max_speed_kmh) / times.DAY)
    filled_weeks = set()
    near_files = defaultdict(list)
    for index, file in enumerate(files):
        filled_weeks |= _weeks_near(file.days, 0)
        for week in _weeks_near(file.days, reach_days):
            near_files[week].append(index)
    return {week: near_files[week] for week in sorted(filled_weeks)}


def _week_keys(
    files_by_week: Mapping[int, Sequence[int]],
    records: ParsedRecords,
    clean: Clean,
    placeholders: Array,
) -> dict[int, str]:
    placed_files = placed_file_keys(records.stored_files, records.cells)
    settings = [clean.max_speed_kmh, records.input.zone, records.input.group_codes, repr(placeholders.tolist())]
    common = digest(json.dumps(settings), fingerprint(f"{__name__}.{account_by_week.__name__}"))
    return {
        week: digest(common, str(week), *(placed_files[index] for index in files))
        for week, files in files_by_week.items()
    }


def _weeks_near(days: Ints, reach_days: int) -> set[int]:
    """One more day on each side allows for the time zone."""
    offsets = np.arange(-reach_days - 1, reach_days + 2)
    return set(week_of(days[:, None] + offsets).ravel().tolist())


def _positions_key(file: StoredFile, cells: pd.DataFrame, cell_numbers: pd.Index) -> str:
    """A hash of where the cells that a file names are, from its first hour to its last."""
    chunks = [chunk for chunk in chunks_of([file]) if chunk.events.exists()]
    if not chunks:
        return ""
    named = np.concatenate([open_chunk(chunk.events)["cell"].dictionary.field("number") for chunk in chunks])
    seconds_an_hour = times.HOUR // times.SECOND
    start = cells["start"].to_numpy().clip(min=min(file.hours) * seconds_an_hour)
    stop = cells["stop"].to_numpy().clip(max=(max(file.hours) + 1) * seconds_an_hour)
    is_used = cell_numbers.isin(named) & (start < stop)
    columns = [cell_numbers.to_numpy(), start, stop, cells["lat"].to_numpy(), cells["lon"].to_numpy()]
    return digest(*(column[is_used].tobytes() for column in columns))


def _clean_weeks(
    keys: Mapping[int, str],
    needed_files: Sequence[int],
    records: ParsedRecords,
    clean: Clean,
    placeholders: Array,
    quarantine: Path,
) -> WeeklyCounts:
    """Clean some weeks in one pass, with their neighbours in sight, and write their rejected rows."""
    reach = reach_in_time(clean.max_speed_kmh)
    interval = around_weeks(min(keys), max(keys)).widened(reach) if keys else ALL_TIME
    files = [records.stored_files[index] for index in needed_files]
    cleaner = Cleaner.of(files, records.cells, records.input, clean, interval=interval, placeholders=placeholders)
    with scratch_folder("work", quarantine) as scratch:
        scratch.chmod(quarantine.stat().st_mode)  # a cluster's workers write there too
        counts = add_shards(cleaner.map(partial(_account_for_shard, list(keys), scratch)))
        with connect(scratch) as db:
            rows = f"FROM {parquet(*shard_files(scratch))}"
            db.execute(f"COPY ({rows}) TO {literal(scratch / 'weeks')} (FORMAT parquet, PARTITION_BY week)")
        for week, key in keys.items():
            for unfinished in list(quarantine.glob(f"{key}-*")):
                unfinished.unlink()
            for part in list(scratch.glob(f"weeks/week={week}/*")):
                part.replace(quarantine / f"{key}-{part.name}")
    among_all_files = np.array(needed_files, np.int64)[counts.rejected["file"].to_numpy()]
    return replace(counts, rejected=counts.rejected.assign(file=among_all_files))


def _account_for_shard(weeks: Sequence[int], scratch: Path, shard: CleanShard) -> WeeklyCounts:
    timezone = shard.cleaner.timezone
    shard = shard.where(np.isin(week_of(local_day(shard.placed.time, timezone)), weeks))
    rejected = conform(shard.rejected())
    week = week_of(local_day(rejected["time"].cast(pa.int64()).to_numpy(), timezone))
    with (scratch / shard_name(shard.index.remainder)).open("wb") as sink:
        pq.write_table(rejected.append_column("week", pa.array(week)), sink)
    return shard.count()


def _unparsed_key(records: ParsedRecords, file_key: str) -> str:
    return digest(file_key, str(records.input.group_codes))


def _quarantine_unparsed_rows(records: ParsedRecords, file_keys: Sequence[str], quarantine: Path) -> None:
    """The rows that the first pass rejected may have no time, so they are kept by file."""
    for file, key in zip(records.stored_files, file_keys, strict=True):
        path = quarantine / f"{_unparsed_key(records, key)}-unparsed.parquet"
        chunks = [chunk for chunk in chunks_of([file]) if chunk.rejected.exists()]
        if chunks and not path.exists():
            with atomic_write(path) as draft:
                write_quarantine(
                    draft, QUARANTINE.empty_table(), chunks, _EVERYBODY, records.input.group_codes or "label"
                )


def _saved_keys(folder: Path) -> dict[int, str]:
    saved = read_json(folder / _KEYS_FILE) if (folder / _KEYS_FILE).is_file() else {}
    return {int(week): key for week, key in saved.items()}


def _save_counts(folder: Path, counts: WeeklyCounts, week_keys: Mapping[int, str], file_keys: Sequence[str]) -> None:
    """A file's index changes when others come and go, so its key is saved."""
    rejected = counts.rejected.assign(file=pd.array(file_keys, "str")[counts.rejected["file"].to_numpy()])
    with atomic_write(folder) as draft:
        write_json(draft / _KEYS_FILE, week_keys)
        for name, table in vars(replace(counts, rejected=rejected)).items():
            with (draft / f"{name}.parquet").open("wb") as sink:
                table.to_parquet(sink, index=False)


def _load_counts(folder: Path, weeks: Collection[int], file_keys: Sequence[str]) -> WeeklyCounts:
    tables = {file.stem: pd.read_parquet(file) for file in folder.glob("*.parquet")}
    counts = WeeklyCounts(**tables).of_weeks(weeks)
    file = pd.Index(file_keys).get_indexer(pd.Index(counts.rejected["file"]))
    return replace(counts, rejected=counts.rejected.assign(file=file))

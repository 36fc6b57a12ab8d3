"""The first pass: each file of events becomes typed chunks, from which any shard can take its users.

A chunk is two Arrow files, for the rows that parse and for those that do not. Both are ordered by slot, the low bits
of the user number in reverse, so that a shard is one run of rows whenever the number of shards is a power of two.
"""

import hashlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Ints
from mobility_core.files import read_json, remove, write_json
from mobility_core.records import countries, times, values
from mobility_core.records.layouts import event_layout
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, Rows, open_table, reading
from mobility_core.records.threads import in_threads
from mobility_core.records.validation import REASONS
from mobility_core.shards import map_shards

SLOT_BITS = 16
TASK_BYTES = 2**28
ENTRY = re.compile(r"parsed-[0-9a-f]{32}.*")


@dataclass(frozen=True)
class Tally:
    """What the first pass learns from some rows."""

    rows: Counter[str] = field(default_factory=Counter)
    """How many were `parsed`, and how many rejected for each reason."""
    hours: Counter[str] = field(default_factory=Counter)
    """Parsed rows by hour since 1970."""
    date_orders: Counter[str] = field(default_factory=Counter)
    group_codes: Counter[str] = field(default_factory=Counter)
    key_parts: Counter[str] = field(default_factory=Counter)
    """Rows by the number of parts in their cell id."""
    lone_users: Counter[str] = field(default_factory=Counter)
    """The ids in chunks that have only one. Such a file may be named after its user."""

    @classmethod
    def of(cls, tallies: Sequence["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            for name, counts in vars(tally).items():
                getattr(total, name).update(counts)
        return total


@dataclass(frozen=True)
class Parsed:
    folder: Path
    chunks: int
    header: list[str]
    columns: dict[str, list[str]]
    tally: Tally


@dataclass(frozen=True)
class Parser:
    input: Input
    years: tuple[int, int]
    cache: Path | None
    scratch: Path
    """For frames, and for files when there is no cache."""
    order: DateOrder | None

    def parse(self, files: Sequence[File]) -> list[Parsed]:
        """Files go to `map_shards` in tasks of about `TASK_BYTES`. Frames stay in this process."""
        tasks: list[list[int]] = []
        frames, size = [], TASK_BYTES
        for at, file in enumerate(files):
            if isinstance(file.source, pd.DataFrame):
                frames.append(at)
                continue
            with reading(file):
                size += (own := file.source.stat().st_size)
            if size >= TASK_BYTES:
                tasks.append([])
                size = own
            tasks[-1].append(at)
        done = map_shards(partial(_parse_files, self), [[files[at] for at in task] for task in tasks])
        results = chain(*done, _parse_files(self, [files[at] for at in frames]))
        parsed = dict(zip(chain(*tasks, frames), results, strict=True))
        return [parsed[at] for at in range(len(files))]


def prune(cache: Path, used: set[Path]) -> None:
    """Delete the entries of other files, settings or code, and what a killed run left."""
    for entry in cache.glob("parsed-*"):
        if entry not in used and ENTRY.fullmatch(entry.name):
            remove(entry)


@cache
def _code_version() -> str:
    sources = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".csv"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest() + pa.__version__ + pd.__version__


def _entry(parser: Parser, file: File) -> Path | None:
    if parser.cache is None or isinstance(file.source, pd.DataFrame):
        return None
    with reading(file), file.source.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()
    settings = parser.input.model_dump(include={"timezone", "columns", "time_format"})
    key = [content, file.partition, settings, parser.years, parser.order == "month_first", _code_version()]
    return parser.cache / f"parsed-{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]}"


def _parse_files(parser: Parser, files: Sequence[File]) -> list[Parsed]:
    """The chunks of all the files share the threads, be they one large file or many small ones."""
    folders = list(in_threads(partial(_entry, parser), files))
    drafts = {}

    def jobs() -> Iterator[tuple[int, Callable[[], Tally]]]:
        for at, (file, entry) in enumerate(zip(files, folders, strict=True)):
            if entry is None or not entry.exists():
                table = open_table(file, event_layout(parser.input))
                home, prefix = (entry.parent, entry.name + "-") if entry else (parser.scratch, None)
                draft = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
                draft.chmod(home.stat().st_mode)
                drafts[at] = draft, table
                for number, load in enumerate(table.chunks):
                    yield at, partial(_parse_chunk, parser, file, table.columns, load, draft / str(number))

    tallies: list[list[Tally]] = [[] for _ in files]
    for at, tally in in_threads(lambda job: (job[0], job[1]()), jobs()):
        tallies[at].append(tally)
    for at, (draft, table) in drafts.items():
        tally = Tally.of(tallies[at])
        about = {"chunks": len(tallies[at]), "header": table.header, "columns": table.columns, "tally": vars(tally)}
        write_json(draft / "about.json", about)
        folders[at] = _publish(draft, folders[at])
    return [_load(folder) for folder in folders if folder]


def _publish(draft: Path, entry: Path | None) -> Path:
    try:
        return draft.rename(entry) if entry else draft
    except OSError:  # a copy of the file got there first, or the draft is as good a place as any
        return entry if entry and entry.exists() else draft


def _load(folder: Path) -> Parsed:
    about = read_json(folder / "about.json")
    tally = Tally(**{name: Counter(counts) for name, counts in about.pop("tally").items()})
    return Parsed(folder, tally=tally, **about)


def slots(users: Ints) -> Ints:
    low = np.unpackbits(users.astype("<u2").view(np.uint8), bitorder="little")
    return np.packbits(low).view(">u2").astype(np.int32)


def _parse_chunk(
    parser: Parser, file: File, names: dict[str, list[str]], load: Callable[[], Rows], stem: Path
) -> Tally:
    raw, malformed = load()
    column = {role: [raw[name] for name in names[role]] for role in names}
    absent = np.zeros(len(raw), np.int32), pa.nulls(1, pa.string())
    with reading(file):
        user, user_ids = values.ids(column["user"])
        time, orders = times.read_times(column["time"], parser.input.timezone, parser.order, parser.input.time_format)
        cell, cell_ids = values.cell_ids(column["cell"]) if "cell" in column else absent
        group, groups = countries.read_groups(column["group"], names["group"]) if "group" in column else absent
        position = {role: values.numbers(values.plain(column[role][0])) for role in ("lat", "lon") if role in column}

    first, last = (np.datetime64(str(year), "us").astype(np.int64) for year in (parser.years[0], parser.years[1] + 1))
    is_fix = values.is_position(**position) if position else np.zeros(len(raw), bool)
    nameless, rounded = values.mask(user_ids.is_null()), values.matches(user_ids, values.ROUNDED)
    faults: dict[str, Bools] = {
        "missing_user": nameless[user],
        "rounded_user": rounded[user],
        "bad_time": time == times.NO_TIME,
        "implausible_time": (time < first) | (time >= last),
        "bad_position" if position else "missing_cell": ~is_fix & values.mask(cell_ids.is_null())[cell],
    }
    faulty = np.logical_or.reduce(list(faults.values()))
    bad, good = np.flatnonzero(faulty), np.flatnonzero(~faulty)
    numbers = values.user_numbers(user_ids)
    slot = slots(np.where(nameless, 0, numbers))

    rejected = pa.table(
        {
            "slot": slot[user[bad]],
            "user": pa.array(numbers[user[bad]], mask=nameless[user[bad]]),
            "user_id": user_ids.take(user[bad]),
            "time": pa.array(time[bad], pa.timestamp("us"), mask=faults["implausible_time"][bad]),
            "cell": cell_ids.take(cell[bad]),
            **{role: degrees[bad] for role, degrees in position.items()},
            "group": groups.take(group[bad]),
            "reason": pa.array(REASONS).take(
                np.select([f[bad] for f in faults.values()], list(map(REASONS.index, faults)))
            ),
            "text": times.joined_text([part.take(bad) for part in column["time"]])
            if len(bad)
            else pa.nulls(0, "string"),
        }
    )
    lines = {"slot": np.zeros(len(malformed), np.int32), "reason": pa.repeat("malformed_row", len(malformed))}
    lines["text"] = pa.array(malformed, pa.string())
    rejected = pa.concat_tables([pa.table(lines), rejected], promote_options="default").sort_by("slot")
    _write(rejected, stem.with_suffix(".rejected"))

    by_slot = np.argsort(slot)
    place = np.empty(len(slot), np.int32)
    place[by_slot] = np.arange(len(slot))
    packed = place[user[good]].astype(np.int64) << 32 | good
    packed.sort()
    good = packed & 0xFFFFFFFF
    users = pa.StructArray.from_arrays([slot, numbers, user_ids], ["slot", "number", "id"]).take(by_slot)
    cells = pa.StructArray.from_arrays([values.cell_numbers(cell_ids), cell_ids], ["number", "id"])
    parsed = {
        "user": pa.DictionaryArray.from_arrays((packed >> 32).astype(np.int32), users, safe=False),
        "time": time[good],
        "cell": pa.DictionaryArray.from_arrays(cell[good], cells, safe=False),
        "group": pa.DictionaryArray.from_arrays(group[good], groups, safe=False),
        **{role: np.where(is_fix, degrees, np.nan)[good] for role, degrees in position.items()},
    }
    _write(pa.table(parsed), stem.with_suffix(".events"))

    hours = np.bincount((parsed["time"] - first) // times.HOUR)
    hyphens = pc.count_substring(cell_ids, "-").fill_null(-1).to_numpy()
    parts = np.bincount(hyphens + 1, weights=np.bincount(cell, minlength=len(cell_ids)))
    return Tally(
        Counter(
            {"parsed": len(good), **{n["values"]: n["counts"] for n in pc.value_counts(rejected["reason"]).to_pylist()}}
        ),
        Counter({str(first // times.HOUR + hour): int(hours[hour]) for hour in np.flatnonzero(hours)}),
        orders,
        countries.count_codes(group, groups),
        Counter({str(count): int(parts[count]) for count in np.flatnonzero(parts) if count}),
        Counter(user_ids.drop_null().to_pylist() if len(user_ids) - user_ids.null_count == 1 else ()),
    )


def _write(table: pa.Table, path: Path) -> None:
    if len(table):
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table.combine_chunks())


def open_chunk(path: Path) -> pa.RecordBatch:
    """Mapped into memory, so that only the rows that are used are read."""
    return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)


def run_of_shard(ordered_slots: Ints, shard: int, shards: int) -> slice:
    """The rows that can belong to a shard."""
    share = min(shards & -shards, 2**SLOT_BITS)
    first = int(slots(np.array([shard % share]))[0])
    start, stop = np.searchsorted(ordered_slots, np.array([first, first + 2**SLOT_BITS // share], np.int32))
    return slice(int(start), int(stop))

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

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.execution.shards import map_shards
from mobility_core.execution.threads import in_threads
from mobility_core.files import read_json, remove, write_json
from mobility_core.records import countries, times, values
from mobility_core.records.layouts import event_layout
from mobility_core.records.positions import read_positions
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, Rows, open_table, reading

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
        done = map_shards(partial(_parse_files, self), [[files[at] for at in task] for task in tasks], threads=False)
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
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{code} {pa.__version__} {pd.__version__}"


def _entry(parser: Parser, file: File) -> Path | None:
    if parser.cache is None or isinstance(file.source, pd.DataFrame):
        return None
    with reading(file), file.source.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()
    settings = parser.input.model_dump(include={"timezone", "file_timezone", "columns", "time_format", "crs"})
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


@dataclass(frozen=True)
class _Fields:
    """A chunk's rows. `user`, `cell` and `group` index the distinct values beside them."""

    user: Ints
    users: pa.StructArray
    """`slot, number, id`."""
    time: Ints
    cell: Ints
    cell_ids: pa.Array
    group: Ints
    groups: pa.Array
    position: dict[str, Floats]
    """`lat` and `lon`, if the file has them."""


def _parse_chunk(
    parser: Parser, file: File, names: dict[str, list[str]], load: Callable[[], Rows], stem: Path
) -> Tally:
    raw, malformed = load()
    column = {role: [raw[name] for name in names[role]] for role in names}
    absent = np.zeros(len(raw), np.int32), pa.nulls(1, pa.string())
    with reading(file):
        user, user_ids = values.ids(column["user"])
        time, orders = times.read_times(column["time"], parser.input.clock_zone, parser.order, parser.input.time_format)
        cell, cell_ids = values.cell_ids(column["cell"]) if "cell" in column else absent
        group, groups = countries.read_groups(column["group"], names["group"]) if "group" in column else absent
        positions = read_positions(column, parser.input.crs)
        position: dict[str, Floats] = positions._asdict() if positions else {}
    nameless = values.mask(user_ids.is_null())
    numbers = np.where(nameless, 0, values.user_numbers(user_ids))
    users = pa.StructArray.from_arrays([slots(numbers), numbers, user_ids], ["slot", "number", "id"])
    fields = _Fields(user, users, time, cell, cell_ids, group, groups, position)

    first, end = (np.datetime64(str(year), "us").astype(np.int64) for year in (parser.years[0], parser.years[1] + 1))
    is_fix = values.is_position(**position) if position else np.zeros(len(raw), bool)
    faults: dict[str, Bools] = {
        "missing_user": nameless[user],
        "rounded_user": values.matches(user_ids, values.ROUNDED)[user],
        "bad_time": time == times.NO_TIME,
        "implausible_time": (time < first) | (time >= end),
        "bad_position" if position else "missing_cell": ~is_fix & values.mask(cell_ids.is_null())[cell],
    }
    faulty = np.logical_or.reduce(list(faults.values()))
    rejected = _rejected(fields, np.flatnonzero(faulty), faults, column["time"], malformed)
    _write(rejected, stem.with_suffix(".rejected"))
    _write(_events(fields, np.flatnonzero(~faulty), is_fix), stem.with_suffix(".events"))

    reasons = {count["values"]: count["counts"] for count in pc.value_counts(rejected["reason"]).to_pylist()}
    parts = pc.count_substring(cell_ids, "-").fill_null(-1).to_numpy() + 1
    return Tally(
        rows=Counter(reasons | {"parsed": int((~faulty).sum())}),
        hours=_histogram(time[~faulty] // times.HOUR),
        date_orders=orders,
        group_codes=countries.count_codes(group, groups),
        key_parts=_histogram(parts[parts > 0], np.bincount(cell, minlength=len(parts))[parts > 0]),
        lone_users=Counter(user_ids.drop_null().to_pylist() if (~nameless).sum() == 1 else ()),
    )


def _histogram(numbers: Ints, weights: Ints | None = None) -> Counter[str]:
    least = int(numbers.min()) if len(numbers) else 0
    counts = np.bincount(numbers - least, weights)
    return Counter({str(least + at): int(counts[at]) for at in np.flatnonzero(counts).tolist()})


def _events(fields: _Fields, rows: Ints, is_fix: Bools) -> pa.Table:
    by_slot = np.argsort(fields.users.field("slot").to_numpy())
    packed = np.argsort(by_slot)[fields.user[rows]] << 32 | rows  # sorting numbers is quicker than an argsort
    packed.sort()
    user, rows = (packed >> 32).astype(np.int32), packed & 0xFFFFFFFF
    cells = pa.StructArray.from_arrays([values.cell_numbers(fields.cell_ids), fields.cell_ids], ["number", "id"])
    columns: dict[str, object] = {
        "user": pa.DictionaryArray.from_arrays(user, fields.users.take(by_slot), safe=False),
        "time": fields.time[rows],
        "cell": pa.DictionaryArray.from_arrays(fields.cell[rows], cells, safe=False),
        "group": pa.DictionaryArray.from_arrays(fields.group[rows], fields.groups, safe=False),
    }
    return pa.table(columns | {role: np.where(is_fix, part, np.nan)[rows] for role, part in fields.position.items()})


def _rejected(
    fields: _Fields, rows: Ints, faults: dict[str, Bools], written_times: list[pa.ChunkedArray], malformed: list[str]
) -> pa.Table:
    users = fields.users.take(fields.user[rows])
    reason = np.select([fault[rows] for fault in faults.values()], list(range(len(faults))))
    columns = {
        "slot": users.field("slot"),
        "user": values.blank(users.field("number"), faults["missing_user"][rows]),
        "user_id": users.field("id"),
        "time": pa.array(fields.time[rows], pa.timestamp("us"), mask=faults["implausible_time"][rows]),
        "cell": fields.cell_ids.take(fields.cell[rows]),
        "group": fields.groups.take(fields.group[rows]),
        "reason": pa.array(list(faults)).take(reason),
        **{role: pa.array(degrees[rows], from_pandas=True) for role, degrees in fields.position.items()},
    }
    if len(rows):
        columns["text"] = times.joined_text([part.take(rows) for part in written_times])
    lines = {
        "slot": np.zeros(len(malformed), np.int32),
        "reason": pa.repeat("malformed_row", len(malformed)),
        "text": pa.array(malformed, pa.string()),
    }
    return pa.concat_tables([pa.table(lines), pa.table(columns)], promote_options="default").sort_by("slot")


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

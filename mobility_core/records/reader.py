"""Raw files to clean events. Training and scoring both read through `read_records`."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from mobility_core.errors import SettingsError
from mobility_core.execution.shards import map_shards
from mobility_core.execution.threads import thread_count
from mobility_core.files import remove, write_json
from mobility_core.records.cells import CellFile, CellIndex, cell_table, merge_cells, read_cells
from mobility_core.records.cleaning import Cleaned, Cleaner, clean_shards
from mobility_core.records.countries import settle_codes
from mobility_core.records.layouts import cell_layout
from mobility_core.records.parsing import Parsed, Parser, Tally, prune
from mobility_core.records.settings import Clean, DateOrder, Input
from mobility_core.records.sources import File, Source, list_files
from mobility_core.records.times import settle_order
from mobility_core.records.timezone import settle_timezone
from mobility_core.records.validation import Day, EventFile, Validation

__all__ = ["Snapshot", "Source", "Validation", "read_records"]

EVENTS_A_SHARD = 2_000_000


@dataclass(frozen=True)
class Snapshot:
    """One delivery. A source is a file, a folder of files at any depth, or a frame."""

    name: str
    events: Sequence[Source]
    cells: Sequence[Source] = ()


def read_records(
    snapshots: Sequence[Snapshot],
    out: Path,
    input: Input,
    clean: Clean,
    *,
    known_cells: pd.DataFrame | None = None,
    cache: Path | None = None,
    shards: int | None = None,
) -> Validation:
    """Fill the folder `out` with `events/`, `rejected/`, `cells.parquet` and `input.json`. Account for every row.

    Events are `user, user_id, time` (UTC), `lat, lon, is_fix, group`, sorted by user, time and position, in the shard
    `user % shards`. `known_cells` is an earlier `cells.parquet`, which the snapshots' own tables override. `cache`
    keeps the parsed files of this call, user ids included, and drops those of any other.
    """
    out, cache = out.absolute(), cache and cache.absolute()
    for folder in (out / "events", out / "rejected"):
        remove(folder)
        folder.mkdir(parents=True)
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
    listed = [(at, file) for at, snapshot in enumerate(snapshots) for file in _files(snapshot, snapshot.events)]
    owners, files = [at for at, _ in listed], [file for _, file in listed]
    input = settle_timezone(input, files, [file for each in snapshots for file in _files(each, each.cells)])

    with tempfile.TemporaryDirectory(prefix=".parsed-", dir=out) as scratch:
        Path(scratch).chmod(out.stat().st_mode)
        parsed, order = _parse(files, Parser(input, clean.years, cache, Path(scratch), input.date_order))
        tallies = [
            Tally.of([p.tally for p, owner in zip(parsed, owners, strict=True) if owner == at])
            for at in range(len(snapshots))
        ]
        total = Tally.of(tallies)
        group_names = {name for file in parsed for name in file.columns.get("group", ())}
        codes = input.group_codes or (settle_codes(total.group_codes, group_names) if group_names else None)
        cells, cell_files = _cells(snapshots, tallies, input, order, known_cells)
        with (out / "cells.parquet").open("wb") as sink:
            pq.write_table(cell_table(cells), sink)

        shards = _shard_count(total.rows["parsed"], shards)
        chunks = [(at, file.folder / str(chunk)) for at, file in enumerate(parsed) for chunk in range(file.chunks)]
        names = [file.name for file in files]
        cleaner = Cleaner(
            chunks, names, CellIndex.of(cells), codes or "label", input.zone, clean.max_speed_kmh, shards, out
        )
        tasks = [range(shards)[start : start + thread_count()] for start in range(0, shards, thread_count())]
        cleaned = list(chain.from_iterable(map_shards(partial(clean_shards, cleaner), tasks, threads=False)))

    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    span = [epoch + timedelta(microseconds=micros) for shard in cleaned for micros in shard.span]
    settled = input.model_copy(update={"date_order": order, "group_codes": codes})
    write_json(out / "input.json", settled.model_dump(mode="json"))
    return Validation(
        files=_accounts(files, [snapshots[at].name for at in owners], parsed, cleaned),
        cell_files=tuple(cell_files),
        snapshots=tuple(dict.fromkeys(snapshot.name for snapshot in snapshots if len(snapshot.events))),
        cells=cells.dropna()["cell"].nunique(),
        conflicting_cells=cells[cells["lat"].isna()]["cell"].nunique(),
        users=sum(shard.users for shard in cleaned),
        days=_days(cleaned),
        first_time=min(span, default=None),
        last_time=max(span, default=None),
        input=settled,
    )


def _files(snapshot: Snapshot, sources: Sequence[Source]) -> list[File]:
    """Named under their snapshot, in text that can be stored whatever bytes the path holds."""
    return [replace(f, name=f"{snapshot.name}/{f.name}".encode(errors="replace").decode()) for f in list_files(sources)]


def _parse(files: Sequence[File], parser: Parser) -> tuple[list[Parsed], DateOrder | None]:
    """The parsed files, and the order of day and month if they have only one.

    Only a whole file shows its order, so a file that turns out to have the other one is parsed again.
    """
    parsed = parser.parse(files)
    used = {file.folder for file in parsed}
    around = Tally.of([file.tally for file in parsed]).date_orders
    orders = [
        settle_order(p.tally.date_orders, around, parser.input, f.name) for f, p in zip(files, parsed, strict=True)
    ]
    other: DateOrder = "day_first" if parser.order == "month_first" else "month_first"
    again = [at for at, order in enumerate(orders) if order == other]
    for at, file in zip(again, replace(parser, order=other).parse([files[at] for at in again]), strict=True):
        parsed[at] = file
    if parser.cache:
        prune(parser.cache, used | {file.folder for file in parsed})
    shown = {order for order in orders if order}
    return parsed, parser.input.date_order or (shown.pop() if len(shown) == 1 else None)


def _cells(
    snapshots: Sequence[Snapshot],
    tallies: Sequence[Tally],
    input: Input,
    order: DateOrder | None,
    known: pd.DataFrame | None,
) -> tuple[pd.DataFrame, list[CellFile]]:
    parts = Tally.of(tallies).key_parts
    layout = cell_layout(input, int(max(sorted(parts), key=parts.__getitem__, default=4)))
    tables, accounts = [], []
    for snapshot, tally in zip(snapshots, tallies, strict=True):
        if len(snapshot.cells):
            rows, files = read_cells(_files(snapshot, snapshot.cells), layout, input, order)
            busiest = max(tally.hours.values(), default=0)
            hours = [int(hour) for hour, events in tally.hours.items() if 100 * events >= busiest]  # not stragglers
            tables.append((rows, (min(hours) * 3600, (max(hours) + 1) * 3600) if hours else None))
            accounts += files
    return merge_cells(tables, known), accounts


def _shard_count(events: int, asked: int | None) -> int:
    """A power of two, unless a number is asked for."""
    text = str(asked) if asked is not None else os.environ.get("MOBILITY_SHARDS")
    if not text:
        return 1 << (max(events - 1, 0) // EVENTS_A_SHARD).bit_length()
    if not text.isdecimal() or int(text) < 1:
        raise SettingsError(f"The number of shards (MOBILITY_SHARDS) cannot be {text}: give a whole number from 1.")
    return int(text)


def _accounts(
    files: Sequence[File], snapshots: Sequence[str], parsed: Sequence[Parsed], cleaned: Sequence[Cleaned]
) -> tuple[EventFile, ...]:
    rejected = [Counter({reason: n for reason, n in p.tally.rows.items() if reason != "parsed"}) for p in parsed]
    for shard in cleaned:
        for (at, reason), rows in shard.rejected.items():
            rejected[at][reason] += rows
    accounts = []
    for file, snapshot, own, counts in zip(files, snapshots, parsed, rejected, strict=True):
        name = file.name
        for user in chain(own.tally.lone_users, (file.partition.get(column) for column in own.columns.get("user", ()))):
            if user:
                name = re.sub(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])", "(user)", name)
        accounts.append(EventFile(name, snapshot, own.tally.rows.total(), dict(counts), own.header, own.columns))
    return tuple(accounts)


def _days(cleaned: Sequence[Cleaned]) -> tuple[Day, ...]:
    events = sum((shard.events_a_day for shard in cleaned), Counter[int]())
    users = sum((shard.users_a_day for shard in cleaned), Counter[int]())
    return tuple(Day(date(1970, 1, 1) + timedelta(day), events[day], users[day]) for day in sorted(events))

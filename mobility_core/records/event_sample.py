"""Where the events are, from a sample of the files that is read before the time zone is known."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from mobility_core.execution.threads import in_threads
from mobility_core.records import values
from mobility_core.records.layouts import event_layout
from mobility_core.records.positions import read_positions
from mobility_core.records.settings import Input
from mobility_core.records.sources import File, Rows, open_table, reading

ENOUGH_FILES = 16
ENOUGH_EVENTS = 2_000_000
"""A sample takes whole files, until it has this many of them and this many events."""
GLANCE_FILES = 8
GLANCE_ROWS = 20_000
"""A glance takes about this many rows, evenly spaced, from the first chunks of at most that many files."""
_DECIMALS = 2
"""Positions are counted to about a kilometre, so that the counts stay small."""


@dataclass(frozen=True)
class EventSample:
    positions: pd.DataFrame  # `lat, lon, weight`: the number of events that give each position themselves
    cells: pd.DataFrame  # `cell, weight`: the number of the other events that name each cell
    titles: dict[str, list[str]]  # what the first file with positions calls the columns of each role

    @property
    def events(self) -> int:
        return int(self.positions["weight"].sum() + self.cells["weight"].sum())

    def key_parts(self) -> int | None:
        """The number of parts that most events' cell ids have."""
        events_by_parts = self.cells["weight"].groupby(self.cells["cell"].str.count("-") + 1).sum()
        return max(events_by_parts.index.tolist(), key=lambda parts: events_by_parts[parts], default=None)


def sample_events(files: Sequence[File], input: Input, count_cells: bool) -> EventSample:
    """The order of the files and of their rows plays no part. Without `count_cells`, only positions are counted."""
    samples = []
    events = 0
    for file in _shuffled(files):
        chunks = list(in_threads(lambda count: count(None), _chunk_counters(file, input, count_cells)))
        if sample := _total(chunks):
            samples.append(sample)
            events += sample.events
        if len(samples) >= ENOUGH_FILES and events >= ENOUGH_EVENTS:
            break
    return _total(samples) or _no_events()


def glance_at_events(files: Sequence[File], input: Input, count_cells: bool) -> EventSample:
    """As `sample_events`, from so few rows that every run can afford it."""
    samples = []
    for file in _shuffled(files)[:GLANCE_FILES]:
        for count in islice(_chunk_counters(file, input, count_cells), 1):
            samples.append(count(GLANCE_ROWS))
        if sum(sample.events for sample in samples) >= GLANCE_ROWS:
            break
    return _total(samples) or _no_events()


def _shuffled(files: Sequence[File]) -> list[File]:
    """In an order that follows from the names alone, and spreads over folders and days."""
    return sorted(files, key=lambda file: hashlib.sha256(file.name.encode(errors="replace")).digest())


def _chunk_counters(file: File, input: Input, count_cells: bool) -> Iterator[Callable[[int | None], EventSample]]:
    """A function for each chunk of the file, which loads it and counts so many of its rows, or all."""
    table = open_table(file, event_layout(input))
    roles = {"lat", "lon", "point"} & table.columns.keys()
    if count_cells and "cell" in table.columns:
        roles.add("cell")
    if roles:
        titles = {role: table.columns[role] for role in roles}
        for load in table.chunks:
            yield partial(_count_chunk, file, titles, load, input.crs)


def _count_chunk(
    file: File, titles: dict[str, list[str]], load: Callable[[], Rows], crs: str | None, rows: int | None
) -> EventSample:
    raw, _ = load()
    if rows and len(raw) > rows:
        raw = raw.take(np.arange(0, len(raw), len(raw) // rows))
    columns = {role: [raw[title] for title in titles[role]] for role in titles}
    sample = _no_events()
    is_fix = np.zeros(len(raw), bool)
    with reading(file):
        if positions := read_positions(columns, crs):
            is_fix = values.is_position(positions.lat, positions.lon)
            fixes = pd.DataFrame(positions.take(is_fix)._asdict()).round(_DECIMALS)
            sample = replace(sample, positions=fixes.value_counts().reset_index(name="weight"), titles=titles)
        if "cell" in columns:
            codes, ids = values.cell_ids(columns["cell"])
            cells = pd.DataFrame({"cell": ids.to_pandas(), "weight": np.bincount(codes[~is_fix], minlength=len(ids))})
            sample = replace(sample, cells=cells[cells["weight"] > 0].dropna())
    return sample


def _no_events() -> EventSample:
    positions = pd.DataFrame({"lat": [], "lon": [], "weight": []})
    cells = pd.DataFrame({"cell": pd.Series(dtype="str"), "weight": []})
    return EventSample(positions=positions, cells=cells, titles={})


def _total(samples: Sequence[EventSample]) -> EventSample | None:
    """None if they hold no event."""
    if not any(sample.events for sample in samples):
        return None
    positions = pd.concat([sample.positions for sample in samples])
    cells = pd.concat([sample.cells for sample in samples])
    return EventSample(
        positions=positions.groupby(["lat", "lon"], as_index=False).sum(),
        cells=cells.groupby("cell", as_index=False).sum(),
        titles=next((sample.titles for sample in samples if sample.titles), {}),
    )

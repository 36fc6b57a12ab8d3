"""Snapshots, their files, and the first pass over all of those together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from mobility_core.records.cell_history import merge_cells
from mobility_core.records.cells import CellFile, read_cells
from mobility_core.records.layouts import Layout, cell_layout, event_layout
from mobility_core.records.parse_cache import Parsed, prune
from mobility_core.records.parsing import Parser
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, Source, hide_user, list_files
from mobility_core.records.tallies import ParseTally
from mobility_core.records.times.ambiguity import settle_order
from mobility_core.units import SECONDS_PER_HOUR

FULL_KEY_PARTS = 4  # of a cell id: country, network, area and cell
STRAY_HOUR_SHARE = 0.01  # an hour with less than this share of the busiest hour's events holds only stray rows


@dataclass(frozen=True)
class Snapshot:
    """One delivery. A source is a file, a folder of files at any depth, or a frame."""

    name: str
    events: Sequence[Source]
    cells: Sequence[Source] = ()


@dataclass(frozen=True)
class ListedSnapshot:
    """A snapshot whose folders have been searched for files."""

    name: str
    events: Sequence[File]
    cells: Sequence[File]
    expects_events: bool  # it was given events, even if only as an empty folder


class ParsedFile(NamedTuple):
    snapshot: ListedSnapshot
    file: File
    parsed: Parsed


def list_snapshot(snapshot: Snapshot, input: Input) -> ListedSnapshot:
    """Each file is named under its snapshot, with no user id from its path, and in text that can be stored."""

    def named(file: File) -> File:
        return replace(file, name=f"{snapshot.name}/{file.name}".encode(errors="replace").decode())

    layout = event_layout(input)
    return ListedSnapshot(
        name=snapshot.name,
        events=[hide_user(named(file), layout) for file in list_files(snapshot.events)],
        cells=[named(file) for file in list_files(snapshot.cells)],
        expects_events=len(snapshot.events) > 0,
    )


def parse_snapshots(snapshots: Sequence[ListedSnapshot], parser: Parser) -> list[ParsedFile]:
    owners = [snapshot for snapshot in snapshots for _ in snapshot.events]
    files = [file for snapshot in snapshots for file in snapshot.events]
    return list(map(ParsedFile, owners, files, parser.parse(files)))


def settle_date_order(files: Sequence[ParsedFile], parser: Parser) -> tuple[list[ParsedFile], DateOrder | None]:
    """The files with their dates read rightly, and the order of day and month if it is set or they have only one.

    Only a whole file shows its order, so a file that turns out not to have the parser's is parsed again.
    """
    all_evidence = total_tally(files).date_orders
    orders = [settle_order(each.parsed.tally.date_orders, all_evidence, parser.input, each.file.name) for each in files]
    other_order: DateOrder = "day_first" if parser.order == "month_first" else "month_first"
    misread = [index for index, order in enumerate(orders) if order == other_order]
    reparsed = replace(parser, order=other_order).parse([files[index].file for index in misread])
    settled = list(files)
    for index, parsed in zip(misread, reparsed, strict=True):
        settled[index] = files[index]._replace(parsed=parsed)
    if parser.cache:
        prune(parser.cache, {each.parsed.folder for each in (*files, *settled)})

    shown_orders = {order for order in orders if order}
    only_order = shown_orders.pop() if len(shown_orders) == 1 else None
    return settled, parser.input.date_order or only_order


def total_tally(files: Sequence[ParsedFile]) -> ParseTally:
    return ParseTally.of([file.parsed.tally for file in files])


def cell_layout_for(files: Sequence[ParsedFile], input: Input) -> Layout:
    """The layout of cell tables whose ids have as many parts as those of most of these events."""
    rows_by_key_parts = total_tally(files).key_parts
    usual_key_parts = max(sorted(rows_by_key_parts), key=rows_by_key_parts.__getitem__, default=FULL_KEY_PARTS)
    return cell_layout(input, int(usual_key_parts))


def read_cell_tables(
    snapshots: Sequence[ListedSnapshot], files: Sequence[ParsedFile], input: Input, known: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[CellFile]]:
    """All the snapshots' cell tables as one, and the account of each file."""
    layout = cell_layout_for(files, input)
    tables = []
    accounts = []
    for snapshot in snapshots:
        if snapshot.cells:
            rows, cell_files = read_cells(snapshot.cells, layout, input, input.date_order)
            own_events = total_tally([file for file in files if file.snapshot is snapshot])
            tables.append((rows, _period(own_events)))
            accounts += cell_files
    return merge_cells(tables, known), accounts


def _period(events: ParseTally) -> tuple[int, int] | None:
    """The seconds since 1970 at which some events start and stop, without stray rows."""
    if not events.hours:
        return None
    busiest = max(events.hours.values())
    hours = [int(hour) for hour, rows in events.hours.items() if rows / busiest >= STRAY_HOUR_SHARE]
    return min(hours) * SECONDS_PER_HOUR, (max(hours) + 1) * SECONDS_PER_HOUR

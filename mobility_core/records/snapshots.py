"""Snapshots, their files, and the first pass over all of those together."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from mobility_core.records.cell_cache import read_cells_once, settle_timezone_once
from mobility_core.records.cell_history import SecondsSpan, SnapshotCells, merge_cells
from mobility_core.records.cell_keys import shared_cell_parts
from mobility_core.records.cells import CellFile
from mobility_core.records.countries import are_unnamed_numbers, settle_codes
from mobility_core.records.file_names import public_name
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.layouts import Layout, cell_layout
from mobility_core.records.parse_cache import Parsed
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.parsing import Parser
from mobility_core.records.settings import Clean, DateOrder, GroupCodes, Input
from mobility_core.records.sources import File, Source, list_files
from mobility_core.records.tallies import ParseTally
from mobility_core.records.times.ambiguity import settle_order, shown_clock_format
from mobility_core.units import SECONDS_PER_HOUR

log = logging.getLogger(__name__)

FULL_KEY_PARTS = 4  # of a cell id: country, network, area and cell
STRAY_HOUR_SHARE = 0.01  # an hour with less than this share of the busiest hour's events holds only stray rows


@dataclass(frozen=True)
class Snapshot:
    """One delivery. A source is a file, a folder of files at any depth, or a frame."""

    name: str
    events: Sequence[Source]
    cells: Sequence[Source] = ()
    erased_period: SecondsSpan | None = None  # that its events spanned, if they are gone. It still dates the cells


@dataclass(frozen=True)
class ListedSnapshot:
    """A snapshot whose folders have been searched for files."""

    name: str
    events: Sequence[File]
    cells: Sequence[File]
    expects_events: bool  # it was given events, even if only as an empty folder
    erased_period: SecondsSpan | None = None


class ParsedFile(NamedTuple):
    snapshot: ListedSnapshot
    file: File
    parsed: Parsed


@dataclass(frozen=True)
class ParsedRecords:
    """Snapshots after the first pass."""

    snapshots: Sequence[ListedSnapshot]
    files: Sequence[ParsedFile]
    cells: pd.DataFrame  # all the cell tables, as `merge_cells` gives them
    cell_files: Sequence[CellFile]
    input: Input  # with what the files showed, such as the time zone and the date order
    cache_entries: Collection[Path] = ()  # those that the same call would use again

    @classmethod
    def of(
        cls,
        snapshots: Sequence[ListedSnapshot],
        files: Sequence[ParsedFile],
        input: Input,
        known_cells: pd.DataFrame | None = None,
        earlier_files: Sequence[StoredFile] = (),
        parser: Parser | None = None,
    ) -> Self:
        """Read the cell tables, and settle the kind of groups. The cells must also suit the `earlier_files`."""
        layout = cell_layout_for([*files, *earlier_files], input)
        cells, cell_files = _read_cell_tables(snapshots, files, layout, input, known_cells, parser)
        input = input.model_copy(update={"group_codes": input.group_codes or _group_codes(files)})
        return cls(snapshots=snapshots, files=files, cells=cells, cell_files=cell_files, input=input)

    @cached_property
    def stored_files(self) -> list[StoredFile]:
        return [StoredFile.of(each.file.name, each.parsed) for each in self.files]


def parse_records(
    snapshots: Sequence[Snapshot],
    input: Input,
    clean: Clean,
    scratch: Path,
    *,
    cache: Path | None = None,
    known_cells: pd.DataFrame | None = None,
    earlier_files: Sequence[StoredFile] = (),
    forgotten: Forgotten = NOBODY,
) -> ParsedRecords:
    """The first pass. Chunks go to `cache`, where a later call finds them, or else to `scratch`. They hold user ids."""
    listed = [list_snapshot(snapshot) for snapshot in snapshots]
    has_earlier_cells = bool(earlier_files) or (known_cells is not None and not known_cells.empty)
    parser = Parser(input, clean.years, cache, scratch, input.date_order, forgotten)
    files, parser = parse_snapshots(listed, parser, settle_cell_parts=not has_earlier_cells)
    files, date_order = settle_date_order(files, parser)
    input = parser.input.model_copy(update={"date_order": date_order})
    records = ParsedRecords.of(listed, files, input, known_cells, earlier_files, parser)
    return replace(records, cache_entries=parser.used_folders)


def list_snapshot(snapshot: Snapshot) -> ListedSnapshot:
    """Each file is named under its snapshot, in text that can be stored. The name of one of events holds no id."""

    def named(file: File, name: str) -> File:
        return replace(file, name=f"{snapshot.name}/{name}".encode(errors="replace").decode())

    events = []
    for number, file in enumerate(list_files(snapshot.events), start=1):
        is_frame = isinstance(file.source, pd.DataFrame)
        events.append(named(file, file.name if is_frame else public_name(file.name, number)))
    return ListedSnapshot(
        name=snapshot.name,
        events=events,
        cells=[named(file, file.name) for file in list_files(snapshot.cells)],
        expects_events=len(snapshot.events) > 0,
        erased_period=snapshot.erased_period,
    )


def parse_snapshots(
    snapshots: Sequence[ListedSnapshot], parser: Parser, settle_cell_parts: bool = True
) -> tuple[list[ParsedFile], Parser]:
    """The parsed files, and the parser with the cells' key, the time zone and the clocks' format settled.

    Cells that were read earlier have their ids already, so a caller that has such cells leaves the key as it is.
    """
    owners = [snapshot for snapshot in snapshots for _ in snapshot.events]
    event_files = [file for snapshot in snapshots for file in snapshot.events]
    cell_files = [file for snapshot in snapshots for file in snapshot.cells]
    given = parser.input
    input = given
    if settle_cell_parts and not given.cell_parts:
        input = input.model_copy(update={"cell_parts": shared_cell_parts(input, event_files, cell_files)})
    input = settle_timezone_once(input, event_files, cell_files, parser)
    parsed = replace(parser, input=input).parse(event_files)

    key_lengths = {_usual_key_parts(each.tally.key_parts) for each in parsed if each.tally.key_parts}
    if input.cell_parts != given.cell_parts and key_lengths - {input.cell_parts}:  # not all files are like the first
        input = input.model_copy(update={"cell_parts": None})
        parsed = replace(parser, input=input).parse(event_files)

    files = list(map(ParsedFile, owners, event_files, parsed))
    clock_format = input.clock_format or shown_clock_format(total_tally(files).number_kinds)
    return files, replace(parser, input=input.model_copy(update={"clock_format": clock_format}))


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

    shown_orders = {order for order in orders if order}
    only_order = shown_orders.pop() if len(shown_orders) == 1 else None
    return settled, parser.input.date_order or only_order


def total_tally(files: Sequence[ParsedFile]) -> ParseTally:
    return ParseTally.of([file.parsed.tally for file in files])


def cell_layout_for(files: Sequence[ParsedFile | StoredFile], input: Input) -> Layout:
    """The layout of cell tables whose ids have as many parts as those of most of these events."""
    rows_by_key_parts = Counter[str]()
    for file in files:
        rows_by_key_parts.update(file.key_parts if isinstance(file, StoredFile) else file.parsed.tally.key_parts)
    return cell_layout(input, _usual_key_parts(rows_by_key_parts))


def _usual_key_parts(rows_by_key_parts: Counter[str]) -> int:
    return int(max(sorted(rows_by_key_parts), key=rows_by_key_parts.__getitem__, default=FULL_KEY_PARTS))


def group_columns(files: Sequence[ParsedFile]) -> list[str]:
    return sorted({name for file in files for name in file.parsed.columns.get("group", ())})


def _group_codes(files: Sequence[ParsedFile]) -> GroupCodes | None:
    counts = total_tally(files).group_codes
    if not counts["label"]:
        return None
    names = group_columns(files)
    codes = settle_codes(counts, names)
    if codes == "mcc" and counts["mcc"] == counts["iso"] and are_unnamed_numbers(counts, names):
        log.warning(
            "The numbers in the column %s are read as mobile country codes, but they fit ISO 3166 as well: 276 is "
            "Albania in the one and Germany in the other. Set input.group_codes to mcc or iso.",
            ", ".join(names),
        )
    return codes


def _read_cell_tables(
    snapshots: Sequence[ListedSnapshot],
    files: Sequence[ParsedFile],
    layout: Layout,
    input: Input,
    known: pd.DataFrame | None,
    parser: Parser | None,
) -> tuple[pd.DataFrame, list[CellFile]]:
    """All the snapshots' cell tables as one, and the account of each file."""
    tables = []
    accounts = []
    for snapshot in snapshots:
        if snapshot.cells:
            rows, cell_files = read_cells_once(snapshot.cells, layout, input, parser)
            own_files = [file for file in files if file.snapshot is snapshot]
            tables.append(SnapshotCells(rows, events=period_of(own_files) or snapshot.erased_period))
            accounts += cell_files
    return merge_cells(tables, known), accounts


def period_of(files: Sequence[ParsedFile]) -> SecondsSpan | None:
    """The seconds since 1970 at which the files' events start and stop, without stray rows."""
    events = total_tally(files)
    if not events.hours:
        return None
    busiest = max(events.hours.values())
    hours = [int(hour) for hour, rows in events.hours.items() if rows / busiest >= STRAY_HOUR_SHARE]
    return SecondsSpan(start=min(hours) * SECONDS_PER_HOUR, stop=(max(hours) + 1) * SECONDS_PER_HOUR)

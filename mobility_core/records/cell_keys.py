"""By how many parts of a cell's worldwide id (country, network, area, cell) events are matched with cell tables."""

from collections.abc import Sequence

from mobility_core.records import values
from mobility_core.records.layouts import OPENCELLID, Layout, cell_layout, event_layout, is_called
from mobility_core.records.settings import Input
from mobility_core.records.sources import File, OpenedTable, open_table, reading

AREA_AND_CELL_PARTS = 2
LARGEST_LOCAL_NUMBER = 2**16 - 1
"""A cell's number within its area has 16 bits."""


def shared_cell_parts(input: Input, event_files: Sequence[File], cell_files: Sequence[File]) -> int | None:
    """The parts that the first file of events and all the tables have as columns. None if ids are matched whole."""
    if not cell_files or "cell" in input.columns or "cell" in input.cell_columns:
        return None
    parts_by_file = (_parts(file, event_layout(input)) for file in event_files)
    event_parts = next(filter(None, parts_by_file), 0)
    if event_parts < AREA_AND_CELL_PARTS:
        return None
    table_parts = [_parts(file, cell_layout(input, len(OPENCELLID))) for file in cell_files]
    shared = min(event_parts, min(filter(None, table_parts), default=0))
    return shared if shared >= AREA_AND_CELL_PARTS else None


def _parts(file: File, layout: Layout) -> int | None:
    """The number of columns in the file's longest key, or None if the file is empty."""
    table = open_table(file, layout)
    if not table.header:
        return None
    key = layout.longest_key(table.header)
    if len(key) > 1 and is_called(key[-1], "cell_id") and not _holds_local_numbers(file, table, key[-1]):
        return 1
    return max(len(key), 1)


def _holds_local_numbers(file: File, table: OpenedTable, column: str) -> bool:
    """A `cell_id` may be a number within the area beside it, or an id that is whole by itself."""
    load = next(table.chunks, None)
    if load is None:
        return True
    with reading(file):
        ids = values.cell_ids([load().table[column]]).values.drop_null()
        is_local = values.numbers(ids) <= LARGEST_LOCAL_NUMBER
    return bool(is_local.sum() >= len(ids) / 2)

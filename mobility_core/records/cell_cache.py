"""Cell tables in the cache of parsed files, so that a snapshot's table is read and checked once."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.records import parse_cache
from mobility_core.records.cells import CellFile, read_cells
from mobility_core.records.layouts import Layout
from mobility_core.records.parsing import Parser
from mobility_core.records.settings import Input
from mobility_core.records.sources import File
from mobility_core.records.timezone import settle_timezone
from mobility_core.source_code import fingerprint

_ROWS_FILE = "rows.parquet"
_ACCOUNTS_FILE = "accounts.json"


def read_cells_once(
    files: Sequence[File], layout: Layout, input: Input, parser: Parser | None
) -> tuple[pd.DataFrame, list[CellFile]]:
    """As `read_cells`, through the parser's cache if it has one."""
    entry = _entry(files, parser, "cells.read_cells", [repr(layout), input.model_dump()])
    if entry and entry.exists():
        accounts = [CellFile(**account) for account in read_json(entry / _ACCOUNTS_FILE)]
        return pd.read_parquet(entry / _ROWS_FILE), accounts
    rows, accounts = read_cells(files, layout, input, input.date_order)
    if entry:
        with atomic_write(entry) as draft:
            write_json(draft / _ACCOUNTS_FILE, [asdict(account) for account in accounts])
            with (draft / _ROWS_FILE).open("wb") as sink:
                rows.to_parquet(sink)
    return rows, accounts


def settle_timezone_once(
    input: Input, event_files: Sequence[File], cell_files: Sequence[File], parser: Parser
) -> Input:
    """As `settle_timezone`. A zone that is set is checked against the latest table, and against each other one once."""
    if input.timezone is None:
        return settle_timezone(input, event_files, cell_files)
    marks = [_entry([file], parser, "timezone.settle_timezone", input.model_dump()) for file in cell_files]
    earlier = zip(cell_files[:-1], marks, strict=False)
    unchecked = [file for file, mark in earlier if not (mark and mark.exists())]
    settled = settle_timezone(input, event_files, [*unchecked, *cell_files[-1:]])
    for mark in filter(None, marks):
        mark.touch()
    return settled


def _entry(files: Sequence[File], parser: Parser | None, function: str, settings: object) -> Path | None:
    """Where the cache keeps what a function of `records` made of some files. None if it cannot."""
    if parser is None or parser.cache is None:
        return None
    if any(isinstance(file.source, pd.DataFrame) for file in files):
        return None
    contents = [[file.name, file.partition, parse_cache.content_hashes(file, parser.cache)] for file in files]
    code = [fingerprint(f"mobility_core.records.{function}"), *parse_cache.code_version()]
    entry = parse_cache.entry_for(parser.cache, [contents, settings, code])
    parser.used_folders.add(entry)
    return entry

"""Files and frames as chunks of Arrow columns, with each column's role found and no value interpreted yet."""

import csv
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from mobility_core.errors import DataError
from mobility_core.places.gis_files import is_gis_file
from mobility_core.records.formats import geolife
from mobility_core.records.formats.contents import Chunk, Contents, Rows
from mobility_core.records.formats.frames import open_frame
from mobility_core.records.formats.geodata import open_geodata
from mobility_core.records.formats.headers import Header
from mobility_core.records.formats.parquet import open_parquet
from mobility_core.records.formats.text import open_text
from mobility_core.records.formats.workbooks import open_workbook
from mobility_core.records.layouts import Layout
from mobility_core.records.listing import File, Source, list_files

__all__ = [
    "File",
    "OpenedTable",
    "Rows",
    "Source",
    "list_files",
    "open_table",
    "path_columns",
    "reading",
]

CHUNK_ROWS = 1_000_000
"""The rows that are parsed at once. Each thread holds one chunk."""
MAGIC_BYTES = 64
"""How much of a file tells its format."""
PARQUET = b"PAR1"
ZIP = b"PK\x03\x04"
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"

Format: TypeAlias = Literal["parquet", "geodata", "workbook", "text"]


@dataclass(frozen=True)
class OpenedTable:
    header: list[str]
    """The file's columns, and then those that its path gives. A file with no header has "1", "2" and so on."""
    columns: dict[str, list[str]]
    """The names of the columns of each role. An empty file has none."""
    chunks: Iterator[Chunk]


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turn the errors of libraries, which may quote the data, into one that does not."""
    try:
        yield
    except (
        OSError,
        ValueError,
        pa.ArrowTypeError,
        pa.ArrowNotImplementedError,
        csv.Error,
        zipfile.BadZipFile,
    ) as error:
        if cause := getattr(error, "strerror", None):
            raise DataError(f"{file.name} cannot be read: {cause}.") from None
        raise DataError(
            f"{file.name} cannot be read: it is cut short, damaged, or of a kind that is not supported. "
            "Export it again as CSV or Parquet."
        ) from None


def open_table(file: File, layout: Layout) -> OpenedTable:
    """The columns that have a role in `layout`. A file that lacks a needed one is refused."""
    from_path = path_columns(file, layout)
    layout = layout_for(file, layout)
    with reading(file):
        contents = open_contents(file, layout)
    if not contents.header:
        return OpenedTable(header=[], columns={}, chunks=iter(()))
    columns = layout.columns(contents.header, file.name)
    wanted = list(dict.fromkeys(chain.from_iterable(columns.values())))
    constants = {name: from_path[name] for name in wanted if name not in contents.header}
    header = [*contents.header, *(name for name in from_path if name not in contents.header)]
    stored = [name for name in wanted if name not in constants]
    return OpenedTable(header=header, columns=columns, chunks=_chunks(file, contents, stored, constants))


def layout_for(file: File, layout: Layout) -> Layout:
    """`layout` as it applies to one file, whose format or path may settle some columns."""
    return replace(_layout_of(file, layout), path_columns=tuple(path_columns(file, layout)))


def path_columns(file: File, layout: Layout) -> dict[str, str]:
    """The columns that the file's path gives, with their values."""
    columns = dict(file.partition)
    if geolife.is_track(file):
        columns |= geolife.CONSTANTS
    layout = _layout_of(file, layout)
    for role in layout.mapped:
        columns |= {name: value for name in layout.names(role) if (value := file.path_value(name)) is not None}
    return columns


def _layout_of(file: File, layout: Layout) -> Layout:
    return geolife.track_layout(file, layout) if geolife.is_track(file) else layout


def open_contents(file: File, layout: Layout) -> Contents:
    """All the columns that the file itself holds. `layout` is as `layout_for` gives it."""
    if isinstance(file.source, pd.DataFrame):
        return open_frame(file.source)
    path = file.source
    match format_of(path):
        case "parquet":
            return open_parquet(path)
        case "geodata":
            return open_geodata(path, file.name, layout)
        case "workbook":
            return open_workbook(path, file.name, layout)
        case "text":
            return open_text(path, first_bytes(path), file.name, layout, header=fixed_header(file))


def format_of(path: Path) -> Format:
    """It is told from the content, whatever the name."""
    magic = first_bytes(path)
    if magic.startswith(PARQUET):
        return "parquet"
    if is_gis_file(path, magic):
        return "geodata"
    return "workbook" if magic.startswith((ZIP, OLD_WORKBOOK)) else "text"


def fixed_header(file: File) -> Header | None:
    """That of GeoLife's tracks, which are known by their ending."""
    return geolife.HEADER if geolife.is_track(file) else None


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(MAGIC_BYTES)


def _chunks(file: File, contents: Contents, names: Sequence[str], constants: Mapping[str, str]) -> Iterator[Chunk]:
    with reading(file):
        for chunk in contents.chunks(names, CHUNK_ROWS):
            yield partial(_load, file, chunk, constants)


def _load(file: File, chunk: Chunk, constants: Mapping[str, str]) -> Rows:
    with reading(file):
        table, malformed = chunk()
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(value, len(table)))
    return Rows(table, malformed)

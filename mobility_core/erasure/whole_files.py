"""A file of records with all its columns, and not only those that the reader uses."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.records import sources, values
from mobility_core.records.forgotten_rows import RowEdits
from mobility_core.records.formats.contents import Rows
from mobility_core.records.formats.text import TextTable, find_table
from mobility_core.records.formats.workbooks import as_frame, read_sheets
from mobility_core.records.layouts import Columns, Layout
from mobility_core.records.sources import File

Editor: TypeAlias = Callable[[Sequence[str], Columns, Rows], RowEdits]
"""Says what is to go from some rows, given their header and the columns of each role."""

_HEADER_BYTES = 4096
_NAMED_GZIP = re.compile(rb"\x1f\x8b\x08[\x08-\x0b\x18-\x1b].{6}(?P<name>[^\0]*)", re.DOTALL)  # RFC 1952


class Piece(NamedTuple):
    """Some of a file's rows."""

    rows: Rows
    text: str = ""  # as they are written, in a text file


class EditedPiece(NamedTuple):
    before: Piece
    edits: RowEdits
    after: Rows


@dataclass(frozen=True)
class WholeFile:
    """Read it within `sources.reading`."""

    file: File
    general_layout: Layout

    @property
    def path(self) -> Path:
        assert isinstance(self.file.source, Path), "Only files on disk are erased."
        return self.file.source

    @cached_property
    def format(self) -> sources.Format:
        return sources.format_of(self.path)

    @cached_property
    def layout(self) -> Layout:
        return sources.layout_for(self.file, self.general_layout)

    def user_in_path(self) -> list[str]:
        """The parts of the user's id, if the file's path gives it."""
        from_path = sources.path_columns(self.file, self.general_layout)
        return [from_path[name] for name in self.layout.find(header=[]).get("user", ())]

    def text_beside_rows(self) -> str:
        """Its title lines and its `metadata_of`."""
        table = self.text_table(self.path) if self.format == "text" else None
        return f"{table.preamble if table else ''}\n{metadata_of(self.path)}"

    def edited_pieces(self, editor: Editor) -> Iterator[EditedPiece]:
        """A file that lacks a needed column is refused, as the reader refuses it."""
        table = sources.open_table(self.file, self.general_layout)
        for piece, with_path in self.pieces_with_path_columns():
            edits = editor(table.header, table.columns, with_path)
            after = edits.apply(with_path)
            stored_columns = range(piece.rows.table.num_columns)
            yield EditedPiece(piece, edits, after._replace(table=after.table.select(stored_columns)))

    def pieces_with_path_columns(self) -> Iterator[tuple[Piece, Rows]]:
        """Each piece, and its rows with the columns that the file's path gives."""
        header = sources.open_table(self.file, self.general_layout).header
        from_path = sources.path_columns(self.file, self.general_layout)
        for piece in self.pieces() if header else ():
            table = piece.rows.table
            for name in header[table.num_columns :]:
                table = table.append_column(name, pa.repeat(from_path[name], len(table)))
            yield piece, piece.rows._replace(table=table)

    def pieces(self) -> Iterator[Piece]:
        if self.format == "text":
            yield from text_pieces(self.text_table(self.path))
        elif self.format == "workbook":
            yield from self._sheet_pieces()
        else:
            yield from self._typed_pieces()

    def text_table(self, path: Path) -> TextTable | None:
        """The text at `path`, read as this file is."""
        return find_table(path, sources.first_bytes(path), self.file.name, self.layout, sources.fixed_header(self.file))

    def _sheet_pieces(self) -> Iterator[Piece]:
        """Of the sheets that the reader takes."""
        for rows in read_sheets(self.path, self.file.name):
            frame = as_frame(rows, self.layout)
            if not self.layout.missing(list(frame.columns)):
                columns = [pa.array(column.tolist(), pa.string()) for _, column in frame.items()]
                yield Piece(Rows(pa.table(columns, names=list(frame.columns)), malformed=[]))

    def _typed_pieces(self) -> Iterator[Piece]:
        """A dictionary would keep the values of erased rows. A layer is one piece, so that a column has one type."""
        contents = sources.open_contents(self.file, self.layout)
        rows_a_piece = sources.CHUNK_ROWS if self.format == "parquet" else sys.maxsize
        for load in contents.chunks(contents.header, rows_a_piece):
            table = load().table
            yield Piece(Rows(pa.table(list(map(values.plain, table.columns)), names=table.column_names), malformed=[]))


def metadata_of(path: Path) -> str:
    """What a Parquet file notes about itself, or the name that a gzip file had when it was packed."""
    with path.open("rb") as stream:
        magic = stream.read(_HEADER_BYTES)
        if magic.startswith(sources.PARQUET):
            notes = pq.read_schema(stream).metadata or {}
            return b"\n".join(notes.values()).decode(errors="replace")
    header = _NAMED_GZIP.match(magic)
    return header["name"].decode(errors="replace") if header else ""


def text_pieces(table: TextTable | None) -> Iterator[Piece]:
    """Columns are taken by position, since two that the reader does not use may have one name."""
    if table is None:
        return
    header = list(table.splitter.header)
    positions = list(map(str, range(len(header))))
    splitter = replace(table.splitter, header=positions)
    for block in table.blocks:
        rows = splitter.split([block.encode()], positions)
        yield Piece(rows._replace(table=rows.table.rename_columns(header)), text=block)

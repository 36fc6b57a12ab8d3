"""Writing a file of records again without some rows, so that the others read as they did."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.erasure.whole_files import EditedPiece, Editor, WholeFile, text_pieces
from mobility_core.files import atomic_write
from mobility_core.records.formats.contents import Rows
from mobility_core.records.formats.decoding import compression_of
from mobility_core.records.formats.splitting import NO_CONTENT
from mobility_core.records.sources import first_bytes

_HASH_RANGE = 2**64


def rewrite(whole: WholeFile, editor: Editor, hide: Callable[[str], str]) -> None:
    """Replace the file in one step. `hide` takes ids out of the lines above a header.

    Text stays text, in UTF-8 and compressed as before, if it then reads the same. All else becomes Parquet.
    """
    with atomic_write(whole.path) as draft:
        stays_text = whole.format == "text" and _write_text(whole, editor, hide, draft)
        if not stays_text:
            _write_parquet((piece.after.table for piece in whole.edited_pieces(editor)), draft)


@dataclass
class _Checksum:
    """Of a text file's rows, whatever their order."""

    header: Sequence[str] = ()
    rows: int = 0
    malformed: int = 0

    def add(self, rows: Rows) -> None:
        texts = {position: column.fill_null("").to_pandas() for position, column in enumerate(rows.table.columns)}
        hashes = pd.util.hash_pandas_object(pd.DataFrame(texts), index=False).to_numpy()
        self.header = rows.table.column_names
        self.rows = (self.rows + int(hashes.sum())) % _HASH_RANGE
        self.malformed += len(rows.malformed)


def _write_text(whole: WholeFile, editor: Editor, hide: Callable[[str], str], draft: Path) -> bool:
    """False if it does not read back. With fewer rows, the reader may find another header or another separator."""
    table = whole.text_table(whole.path)
    assert table, "An empty file has nothing to erase."
    meant = _Checksum()
    with draft.open("wb") as raw, pa.output_stream(raw, compression_of(first_bytes(whole.path))) as sink:
        sink.write(hide(table.preamble).encode())
        for piece in whole.edited_pieces(editor):
            sink.write(_edited_text(piece, table.splitter.separator).encode())
            meant.add(piece.after)
    written = _Checksum()
    for each in text_pieces(whole.text_table(draft)):
        written.add(each.rows)
    return written == meant


def _edited_text(piece: EditedPiece, separator: str) -> str:
    """Where each row is one line, the lines of other users stay as they were written."""
    if not piece.edits.count:
        return piece.before.text
    table, malformed = piece.before.rows
    lines = [f"{line}\n" for line in piece.before.text.split("\n") if line.strip(NO_CONTENT)]
    is_line_a_row = len(lines) == len(table) and not malformed and len({line.count(separator) for line in lines}) == 1
    if not is_line_a_row:
        return "".join([*_lines_of(piece.after.table, separator), *(f"{line}\n" for line in piece.after.malformed)])

    kept = np.flatnonzero(~piece.edits.dropped)
    kept_lines = [lines[row] for row in kept]
    blanked = np.flatnonzero(piece.edits.changed[kept])
    for row, line in zip(blanked, _lines_of(piece.after.table.take(blanked), separator), strict=True):
        kept_lines[row] = line
    return "".join(kept_lines)


def _lines_of(table: pa.Table, separator: str) -> list[str]:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [_line_of(row, separator) for row in rows]


def _line_of(row: Iterable[str | None], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(row)
    return line.getvalue()


def _write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(stack.enter_context(path.open("wb")), table.schema))
            writer.write_table(table)

"""Files and frames as chunks of Arrow columns, with no value interpreted yet."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO, TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mobility_core.errors import DataError
from mobility_core.records.layouts import Layout

Source: TypeAlias = Path | pd.DataFrame
Rows: TypeAlias = tuple[pa.Table, list[str]]
"""Columns, and the lines that could not be split into columns."""

CHUNK_ROWS = 1_000_000
MAX_LINE = 1_000_000
BLOCK_CHARACTERS = MAX_LINE
CHUNK_BLOCKS = 48
HEADER_WITHIN = 100
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
NOT_DATA = re.compile(r"[._].*|~\$.*|readme(\..*)?|license(\..*)?|thumbs\.db|desktop\.ini|.*\.(dvc|crc|md5|sha256|md)")


@dataclass(frozen=True)
class File:
    name: str
    """What messages call it."""
    source: Source
    partition: dict[str, str] = field(default_factory=dict)
    """The columns that folders such as `day=7` give."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: dict[str, list[str]]
    """The names of the columns of each role. A file with no header has none."""
    chunks: Iterator[Callable[[], Rows]]
    """Each can be loaded in any thread."""


def list_files(sources: Sequence[Source]) -> list[File]:
    files: list[File] = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            files.append(File(f"DataFrame {len(files) + 1}", source))
        elif (path := Path(source).absolute()).is_dir():
            files.extend(_walk(path, path.name, {}))
        elif path.is_file():
            files.append(File(path.name, path))
        else:
            raise DataError(f"{source} is not a file or a folder. Check the path, or run `dvc pull`.")
    return files


def _walk(folder: Path, name: str, partition: dict[str, str]) -> Iterator[File]:
    for path in sorted(folder.iterdir()):
        if NOT_DATA.fullmatch(path.name.lower()):
            continue
        if path.is_dir():
            key, is_partition, value = (unquote(part) for part in path.name.partition("="))
            yield from _walk(path, f"{name}/{path.name}", partition | ({key: value} if is_partition else {}))
        else:
            yield File(f"{name}/{path.name}", path, partition)


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turn the errors of libraries, which may quote the data, into one that does not."""
    try:
        yield
    except (OSError, ValueError, pa.ArrowTypeError, pa.ArrowNotImplementedError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or "it is cut short, damaged, or of a kind that is not supported"
        raise DataError(f"{file.name} cannot be read: {cause}. Export it again as CSV or Parquet.") from None


def open_table(file: File, layout: Layout) -> Table:
    """The format is told from the content, whatever the name."""
    with reading(file):
        if isinstance(file.source, pd.DataFrame):
            header, load = _open_frame(file.source)
        else:
            with file.source.open("rb") as stream:
                magic = stream.read(4)
            if magic == b"PAR1":
                header, load = _open_parquet(file.source)
            elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                header, load = _open_workbook(file.source, file, layout)
            else:
                compression = next((kind for start, kind in COMPRESSIONS.items() if magic.startswith(start)), None)
                header, load = _open_text(file.source, compression, file, layout)
    if not header:
        return Table([], {}, iter(()))
    names = [*header, *(key for key in file.partition if key not in header)]
    columns = {role: [names[i] for i in at] for role, at in layout.columns(names, file.name).items()}
    wanted = list(dict.fromkeys(chain.from_iterable(columns.values())))

    def complete(chunk: Callable[[], Rows]) -> Rows:
        with reading(file):
            table, malformed = chunk()
        for key in set(wanted) - set(header):
            table = table.append_column(key, pa.repeat(file.partition[key], len(table)))
        return table, malformed

    def chunks() -> Iterator[Callable[[], Rows]]:
        with reading(file):
            yield from (partial(complete, chunk) for chunk in load([name for name in wanted if name in header]))

    return Table(names, columns, chunks())


Opened: TypeAlias = tuple[list[str], Callable[[list[str]], Iterable[Callable[[], Rows]]]]
"""A header, and a function from some of its names to the chunks."""


def _open_frame(frame: pd.DataFrame) -> Opened:
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
    frame = frame.rename(columns=str)

    def column(values: pd.Series) -> pa.Array:
        if pd.api.types.infer_dtype(values) == "datetime":  # objects, each with its own offset or none
            values = values.astype("string")
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # mixed types, or integers of over 64 bits
            return pa.array(values.astype("string"))

    def load(names: list[str], start: int) -> Rows:
        return pa.table({name: column(frame[name].iloc[start : start + CHUNK_ROWS]) for name in names}), []

    return list(frame.columns), lambda names: (partial(load, names, at) for at in range(0, len(frame), CHUNK_ROWS))


def _open_parquet(path: Path) -> Opened:
    def load(batch: pa.RecordBatch) -> Rows:
        fields = [f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in batch.schema]
        return pa.table(batch).cast(pa.schema(fields)), []

    def chunks(names: list[str]) -> Iterator[Callable[[], Rows]]:
        with path.open("rb") as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us")
            yield from (partial(load, batch) for batch in parquet.iter_batches(CHUNK_ROWS, columns=names))

    with path.open("rb") as stream:
        footer = pq.read_metadata(stream)
    by_spark = b"org.apache.spark.version" in (footer.metadata or {})  # whose INT96 times are in UTC, and do not say so
    instants = {column.path for column in footer.schema if by_spark and column.physical_type == "INT96"}
    return footer.schema.to_arrow_schema().names, chunks


def _open_workbook(path: Path, file: File, layout: Layout) -> Opened:
    """The rows of every sheet that has the columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    def text(value: object) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value)

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names]
    except CalamineError:
        raise DataError(f"{file.name} is an archive or a damaged workbook. Unpack it, or save it as CSV.") from None
    frames = []
    for sheet in sheets:
        if rows := [row for row in ([text(value) for value in row] for row in sheet) if "".join(row).strip()]:
            at = _header_row(rows[:HEADER_WITHIN], file, layout)
            frames.append(pd.DataFrame(rows[at + 1 :], columns=rows[at]))
    usable = [frame for frame in frames if not layout.missing([*frame.columns, *file.partition])] or frames[:1]
    if any(list(frame.columns) != list(usable[0].columns) for frame in usable):
        raise DataError(f"{file.name} has several sheets of data with different columns. Save each as its own file.")
    return _open_frame(pd.concat(usable) if usable else pd.DataFrame())


def _header_row(rows: Iterable[Sequence[str]], file: File, layout: Layout) -> int:
    """The first row that names the columns needed; failing that, the first full row, for the message."""
    filled = []
    for at, row in enumerate(rows):
        if not layout.missing([*row, *file.partition]):
            return at
        filled.append(sum(bool(value.strip()) for value in row))
    return next(at for at, count in enumerate(filled) if count >= sorted(filled)[len(filled) // 2])


def _open_text(path: Path, compression: str | None, file: File, layout: Layout) -> Opened:
    def lines() -> TextIO:
        stream = io.BufferedReader(pa.input_stream(path.open("rb"), compression))
        codecs.register_error("cp1252", _as_windows)
        return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "cp1252")

    with lines() as text:
        top = list(islice(_full_lines(text, file), HEADER_WITHIN))
    if not top:
        return [], lambda names: ()
    at = _header_row((_sniff(line)[1] for line in top), file, layout)
    separator, header = _sniff(top[at])

    def chunks(names: list[str]) -> Iterator[Callable[[], Rows]]:
        with lines() as text:
            next(islice(_full_lines(text, file), at, None))
            while blocks := list(islice(iter(partial(_block, text, file), b""), CHUNK_BLOCKS)):
                yield partial(_split_blocks, blocks, separator, header, names)

    return header, chunks


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


def _sniff(line: str) -> tuple[str, list[str]]:
    """The separator and the fields of a line that may be the header."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ",", " "]
    try:
        separator = sniffer.sniff(re.sub(r'"[^"]*"|\'', "x", line[:500]), "".join(sniffer.preferred)).delimiter
    except csv.Error:
        separator = ","
    return separator, next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))


def _line(text: TextIO, file: File, begun: int = 0) -> str:
    line = text.readline(MAX_LINE + 1)
    if begun + len(line) > MAX_LINE:
        raise DataError(f"{file.name} has a line of over {MAX_LINE:,} characters. Export it with one record a line.")
    return line


def _full_lines(text: TextIO, file: File) -> Iterator[str]:
    return (line for line in iter(partial(_line, text, file), "") if line.strip())


def _block(text: TextIO, file: File) -> bytes:
    """Whole records in UTF-8. A quoted value may run over a few lines."""
    start = text.read(BLOCK_CHARACTERS)
    pieces = [start, _line(text, file, begun=len(start) - 1 - start.rfind("\n"))]
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    while quotes % 2 and len(pieces) < 100:
        pieces.append(_line(text, file))
        quotes += pieces[-1].count('"')
    return "".join(pieces).encode()


def _split_blocks(blocks: list[bytes], separator: str, header: list[str], names: list[str]) -> Rows:
    split = [_split(block, separator, len(header), [header.index(name) for name in names]) for block in blocks]
    table = pa.concat_tables(table for table, _ in split)
    return table.rename_columns(names), [line for _, lines in split for line in lines]


def _split(block: bytes, separator: str, width: int, wanted: list[int]) -> Rows:
    """Arrow splits the regular lines. The rest are read one by one, so that a broken line takes no other with it."""
    irregular: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        irregular.extend(row.text.split("\n"))
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 2, column_names=list(map(str, range(width)))
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types={str(at): pa.string() for at in wanted},
            include_columns=list(map(str, wanted)),
        ),
    )
    shortest = max(pc.min(pc.binary_length(column)).as_py() or 0 for column in table.columns)
    if len(table) and shortest < 2:  # there may be rows of bare separators, which are no records
        full, empty = re.subn(rb'\n[ "\t,;|]+(?=\n)', b"", b"\n" + block + b"\n")
        if empty:
            return _split(full, separator, width, wanted)
    if b'"' in block and block.count(b"\n") + (block[-1:] != b"\n") > (found := len(table) + len(irregular)):
        lines = block.decode().split("\n")
        if sum(line.count(separator) >= width - 1 for line in lines) > found:  # a stray quote has swallowed records
            table, irregular = table.slice(0, 0), lines
    mended, malformed = [], []
    for line in irregular:
        if line.strip(' "\t,;|\0\x1a'):
            if values := _split_line(line, separator, width):
                mended.append([values[at] for at in wanted])
            else:
                malformed.append(line)
    if mended:
        table = pa.concat_tables([table, pa.table(list(zip(*mended, strict=True)), schema=table.schema)])
    return table, malformed


def _split_line(line: str, separator: str, width: int) -> list[str] | None:
    try:
        values = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return values if len(values) >= width and not "".join(values[width:]).strip() else None

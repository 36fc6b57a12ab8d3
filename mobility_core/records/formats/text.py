"""CSV and its kin, plain or compressed."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from mobility_core.errors import DataError
from mobility_core.records.formats.contents import EMPTY, Chunk, Contents
from mobility_core.records.formats.decoding import read_text
from mobility_core.records.formats.headers import HEADER_WITHIN, Header, find_header
from mobility_core.records.formats.splitting import BlockSplitter
from mobility_core.records.layouts import Layout

MAX_LINE = 1_000_000
"""Characters. A file with a longer line is not a table."""
BLOCK_CHARACTERS = 900_000
"""About how much is read and split at once. It is under `MAX_LINE`, so that few blocks need their lines measured."""
ROWS_A_BLOCK = 18_000
"""At the usual 50 bytes a row."""
MAX_LINES_A_VALUE = 100
"""A quote that stays open for longer is a stray one."""
SEPARATORS = "\t;|, "
"""In the order of preference: a line with semicolons may have decimal commas, and any line may have spaces."""
SNIFFED_CHARACTERS = 500
QUOTED_TEXT = re.compile(r'"[^"]*"|\'')
FILLED_LINE = re.compile(r"^[^\S\n]*\S.*\n?", re.MULTILINE)
CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")


class Top(NamedTuple):
    """The beginning of a file, in which the header is looked for."""

    text: str
    lines: list[re.Match[str]]
    """The first lines of `text` that are not empty."""


class TextTable(NamedTuple):
    preamble: str
    """All that comes before the records, with the header."""
    blocks: Iterator[str]
    """Each is some whole records."""
    splitter: BlockSplitter


def open_text(path: Path, magic: bytes, name: str, layout: Layout, header: Header | None = None) -> Contents:
    """A file that begins with the bytes `magic`, which messages call `name`. A format may fix its `header`."""
    table = find_table(path, magic, name, layout, header)
    if table is None:
        return EMPTY
    return Contents(header=list(table.splitter.header), chunks=partial(_chunks, table.blocks, table.splitter))


def find_table(path: Path, magic: bytes, name: str, layout: Layout, header: Header | None = None) -> TextTable | None:
    """As `open_text`, with the records still as text. None if the file is empty."""
    blocks = _whole_records(read_text(path, magic, BLOCK_CHARACTERS), name)
    top = _read_top(blocks)
    lines = [line.group().rstrip("\n") for line in top.lines]
    if not lines or (header and len(lines) <= header.first_record):
        return None
    if CONTROL_CHARACTER.search(top.text, endpos=SNIFFED_CHARACTERS):
        raise DataError(
            f"{name} is not a table: its first line is not a header or a record, nor any other text. "
            "Unpack it if it is an archive, or export it as CSV or Parquet."
        )
    header = header or find_header(map(_fields, lines), layout)
    splitter = BlockSplitter(separator=_separator(lines[header.model_row]), header=header.names)
    start = top.lines[header.first_record - 1].end() if header.first_record else 0
    records = filter(None, chain([top.text[start:]], blocks))
    return TextTable(preamble=top.text[:start], blocks=records, splitter=splitter)


def _read_top(blocks: Iterator[str]) -> Top:
    top = Top(text="", lines=[])
    for block in blocks:
        text = (top.text + block).removeprefix("\ufeff")
        top = Top(text, lines=list(islice(FILLED_LINE.finditer(text), HEADER_WITHIN)))
        if len(top.lines) == HEADER_WITHIN:
            break
    return top


def _chunks(blocks: Iterator[str], splitter: BlockSplitter, names: Sequence[str], chunk_rows: int) -> Iterator[Chunk]:
    blocks_a_chunk = math.ceil(chunk_rows / ROWS_A_BLOCK)
    while encoded := [block.encode() for block in islice(blocks, blocks_a_chunk)]:
        yield partial(splitter.split, encoded, names)


def _separator(line: str) -> str:
    return _sniff(QUOTED_TEXT.sub("x", line[:SNIFFED_CHARACTERS]))


@lru_cache(maxsize=8)  # the files of a folder share their header
def _sniff(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(line, SEPARATORS).delimiter
    except csv.Error:  # the line has one field
        return ","


def _fields(line: str) -> list[str]:
    within_limit = line[: csv.field_size_limit()]
    return next(csv.reader([within_limit], delimiter=_separator(line), skipinitialspace=True))


def _whole_records(pieces: Iterable[str], name: str) -> Iterator[str]:
    """The same text, cut only where a record ends."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        if len(text) > MAX_LINE and max(map(len, text.split("\n"))) > MAX_LINE:
            raise DataError(f"{name} has a line of over {MAX_LINE:,} characters. Export it with one record a line.")
        end = _end_of_last_record(text)
        rest = text[end:]
        yield text[:end]
    if rest:
        yield rest + "\n"


def _end_of_last_record(text: str) -> int:
    """The end of the last whole line, or the start of a line whose quoted value may go on beyond the text."""
    end = text.rfind("\n") + 1
    if '"' not in text or text.count('"', 0, end) % 2 == 0:
        return end
    line_end = end
    for _ in range(MAX_LINES_A_VALUE):
        line_start = text.rfind("\n", 0, line_end - 1) + 1
        if text.count('"', line_start, line_end) % 2:
            return line_start
        line_end = line_start
    return end

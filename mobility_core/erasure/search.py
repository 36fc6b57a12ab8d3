"""Searching a file of any kind for forgotten users: for their ids, and for the keys that the store makes of them."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mobility_core.arrays import batches
from mobility_core.erasure.whole_files import WholeFile, metadata_of
from mobility_core.errors import DataError
from mobility_core.files import scratch_folder
from mobility_core.records import values
from mobility_core.records.event_rows import RowParser
from mobility_core.records.forgotten import (
    DISTINCTIVE_CHARACTERS,
    STAND_IN,
    Forgotten,
    keys_of,
    spellings,
    without_words,
)
from mobility_core.records.forgotten_rows import PARTY_COLUMN, RowEdits, edits_to_forget, names_forgotten
from mobility_core.records.formats.contents import Rows
from mobility_core.records.formats.decoding import compression_of
from mobility_core.records.layouts import Columns, Layout, event_layout
from mobility_core.records.settings import Clean, Input
from mobility_core.records.sources import PARQUET, ZIP, File, format_of, list_files, reading
from mobility_core.records.times.columns import TimeReader

_BLOCK_BYTES = 2**24
_OVERLAP_BYTES = 2**12  # of two blocks: more than any id takes
_IDS_A_PATTERN = 200  # with more, the regular expression would grow too large to be quick
_MAGIC_BYTES = 512
_HASH_CHARACTERS = 32  # an id as long as a hash is part of no other word by chance
_ARROW = b"ARROW1"
_XZ = b"\xfd7zXZ\x00"
_TAR = re.compile(rb".{257}ustar", re.DOTALL)
_DATABASE = re.compile(rb"SQLite format 3\x00.{52}(?!GPKG)", re.DOTALL)  # a GeoPackage is read as records
_WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|\x00|.\x00|\x93NUMPY.*'[<>]U", re.DOTALL)  # in UTF-16 or UTF-32
_ANY_TABLE = Layout(setting="columns", mapped={}, usual={}, needs=[()])
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


class UnsearchableError(Exception):
    """A file is damaged, locked with a password, or cannot be opened."""


@dataclass(frozen=True)
class Search:
    """A distinctive id counts wherever it is a word of its own. A short one counts only in a column of users."""

    forgotten: Forgotten
    ids: Sequence[str]  # in the clear. With none, only tables and names can be searched, by the list's hashes
    input: Input
    scratch: Path  # where archives are unpacked

    @cached_property
    def needs_no_reader(self) -> bool:
        """Whether the ids can be found in text without knowing its columns."""
        return bool(self.ids) and min(map(len, self.ids)) >= DISTINCTIVE_CHARACTERS

    def finds_in_name(self, name: str) -> bool:
        if not self.ids:
            return self.forgotten.hidden_in(name) != name
        return _matches(pa.array([name.encode(errors="replace")]), self._word_patterns)

    def without_ids(self, name: str) -> str:
        """A path that may be shown."""
        name = self.forgotten.hidden_in(without_words(name, self.ids))
        for each in self._distinctive_ids:
            name = name.replace(each, STAND_IN)
        return name

    def finds_in(self, path: Path) -> bool:
        try:
            return self._finds_in(path)
        except _DAMAGE:
            raise UnsearchableError from None

    def _finds_in(self, path: Path) -> bool:
        with path.open("rb") as stream:
            magic = stream.read(_MAGIC_BYTES)
            if magic.startswith(PARQUET):
                is_found = any(map(self._finds_in_table, pq.ParquetFile(stream).iter_batches()))
            elif magic.startswith(_ARROW):
                file = pa.ipc.open_file(stream)
                is_found = any(self._finds_in_table(file.get_batch(index)) for index in range(file.num_record_batches))
            elif magic.startswith((ZIP, _XZ)) or _TAR.match(magic) or compression_of(magic):
                is_found = any(self._finds_in_member(name, member) for name, member in _members(path, magic))
            else:
                is_found = self._finds_in_bytes(path, magic)
        is_found = is_found or self.finds_in_name(metadata_of(path))
        return is_found or (not compression_of(magic) and self._finds_in_records(path))

    def _finds_in_member(self, name: str, member: IO[bytes]) -> bool:
        with scratch_folder("search", self.scratch) as folder:
            unpacked = folder / "member"
            with unpacked.open("wb") as sink:
                shutil.copyfileobj(member, sink)
            return self.finds_in_name(name) or self._finds_in(unpacked)

    def _finds_in_table(self, rows: pa.RecordBatch) -> bool:
        return any(self._finds_in_column(name, column) for name, column in zip(rows.schema.names, rows, strict=True))

    def _finds_in_column(self, name: str, column: pa.Array) -> bool:
        """A dictionary may hold values that no row uses."""
        if pa.types.is_dictionary(column.type):
            return self._finds_in_column(name, column.dictionary)
        if pa.types.is_struct(column.type):
            parts = zip(column.type, column.flatten(), strict=True)
            return any(self._finds_in_column(f"{name}_{field.name}", part) for field, part in parts)
        if pa.types.is_nested(column.type):
            return hasattr(column, "values") and self._finds_in_column(name, column.values)
        is_of_keys = pa.types.is_int64(column.type) and "user" in name
        if is_of_keys and self.forgotten.has_keys(column.fill_null(0).to_numpy()).any():
            return True
        distinct = values.plain(pa.chunked_array([column]))
        is_text_or_whole = "string" in str(distinct.type) or pa.types.is_integer(distinct.type)
        if self.ids and is_text_or_whole:
            if _matches(distinct.cast(pa.string()).cast(pa.binary()), self._word_patterns):
                return True
            if not PARTY_COLUMN.fullmatch(name):
                return False
        return bool(names_forgotten(self.forgotten, name, distinct).any())

    def _finds_in_bytes(self, path: Path, magic: bytes) -> bool:
        """A database writes its values with nothing between them, so there an id need not stand alone."""
        id_patterns = self._patterns(map(_literal, self._words)) if _DATABASE.match(magic) else self._word_patterns
        for block in _blocks(path):
            text = block.replace(b"\0", b"") if _WIDE_TEXT.match(magic) else block
            if _matches(pa.array([text]), id_patterns) or _matches(pa.array([block]), self._key_patterns):
                return True
        return False

    def _finds_in_records(self, path: Path) -> bool:
        """By reading the file as a table, which also finds short ids, and ids in a workbook's or a layer's encoding."""
        if self.needs_no_reader and format_of(path) in ("text", "parquet"):
            return False
        [file] = list_files([path])
        with suppress(DataError), reading(file):
            pieces = WholeFile(file, event_layout(self.input)).edited_pieces(partial(self._edits_to_events, file))
            if any(piece.edits.count for piece in pieces):
                return True
        with suppress(DataError), reading(file):
            tables = (piece.rows.table for piece in WholeFile(file, _ANY_TABLE).pieces())
            return any(self._finds_in_table(rows) for table in tables for rows in table.to_batches())
        return False

    def _edits_to_events(self, file: File, header: Sequence[str], columns: Columns, rows: Rows) -> RowEdits:
        """Where columns are mapped by position, any table has a column of users. Only one of events has times too."""
        time_reader = TimeReader(zone="UTC", order=self.input.date_order, pattern=self.input.time_format)
        parser = RowParser(file=file.name, columns=columns, time_reader=time_reader, years=Clean().years, crs=None)
        edits = edits_to_forget(self.forgotten, header, columns, rows)
        if edits.count and not parser.is_plausible(parser.read_times(rows.table)[1]).any():
            raise DataError(f"{file.name} holds no events.")
        return edits

    @cached_property
    def _keys(self) -> list[int]:
        return [key for each in self.ids for key in keys_of(each).tolist()]

    @cached_property
    def _distinctive_ids(self) -> list[str]:
        """In their plainest spelling."""
        return [spellings(each)[0] for each in self.ids if len(each) >= DISTINCTIVE_CHARACTERS]

    @cached_property
    def _words(self) -> list[bytes]:
        """The distinctive ids in UTF-8 and in Windows-1252, and all the keys as decimal numbers."""
        ids = {each.encode(encoding, "replace") for each in self._distinctive_ids for encoding in ("utf-8", "cp1252")}
        return sorted(ids) + [str(key).encode() for key in self._keys]

    @cached_property
    def _word_patterns(self) -> list[str]:
        words_by_context: dict[str, list[str]] = {}
        for word in self._words:
            words_by_context.setdefault(_context_of(word), []).append(_literal(word))
        return [context.format(ids) for context, words in words_by_context.items() for ids in self._patterns(words)]

    @cached_property
    def _key_patterns(self) -> list[str]:
        return self._patterns(_literal(key.to_bytes(8, "little")) for key in self._keys)

    @staticmethod
    def _patterns(literals: Iterable[str]) -> list[str]:
        listed = list(literals)
        return ["|".join(listed[some]) for some in batches(len(listed), _IDS_A_PATTERN)]


def _context_of(word: bytes) -> str:
    """A pattern with `{}` for the word. It is not found as part of what may be another id, or a fraction.

    `123456789` is in `user00123456789`, but not in `0.123456789` or `1234567890`. `visitor-3` is not in `visitor-3-1`.
    """
    if len(word) >= _HASH_CHARACTERS:
        return "{}"
    if word.isdigit():
        return r"(^|[^0-9.]|(^|[^0-9])\.)0*({})([^0-9]|$)"
    if re.search(rb"[-_]", word):
        return r"(^|[^0-9A-Za-z_-])({})([^0-9A-Za-z_-]|$)"
    return r"(^|[^0-9A-Za-z.]|[^0-9]\.)({})([^0-9A-Za-z]|$)"


def _literal(word: bytes) -> str:
    return "".join(rf"\x{byte:02x}" for byte in word)


def _matches(binary: pa.Array | pa.ChunkedArray, patterns: Iterable[str]) -> bool:
    return any(pc.any(pc.match_substring_regex(binary, pattern)).as_py() for pattern in patterns)


def _blocks(path: Path) -> Iterator[bytes]:
    """They overlap. A digit stands at each cut, so that part of a longer word is not taken for a whole one."""
    with path.open("rb") as stream:
        carried = b""
        while block := stream.read(_BLOCK_BYTES):
            yield carried + block + (b"1" if stream.peek(1) else b"")
            carried = b"1" + block[-_OVERLAP_BYTES:]


def _members(path: Path, magic: bytes) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and the contents of each file in an archive. A compressed file is an archive of one, with no name."""
    if magic.startswith(ZIP):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as member:
                    yield entry.filename, member
    elif _TAR.match(magic):
        with tarfile.open(path) as tar:
            yield from ((entry.name, file) for entry in tar if entry.isfile() and (file := tar.extractfile(entry)))
    elif magic.startswith(_XZ):
        with lzma.open(path) as stream:
            yield "", stream
    else:
        with path.open("rb") as raw, pa.input_stream(raw, compression_of(magic)) as stream:
            yield "", stream

"""The bytes of a file as text."""

import codecs
import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
"""By the bytes that a file begins with."""
ENCODING_BYTES = 4
"""So many tell UTF-8, UTF-16 and UTF-32 apart."""
AS_WINDOWS_1252 = "mobility_core.as_windows_1252"


def compression_of(magic: bytes) -> str | None:
    """Arrow's name for that of a file which begins with these bytes."""
    return next((kind for start, kind in COMPRESSIONS.items() if magic.startswith(start)), None)


def read_text(path: Path, magic: bytes, block_characters: int) -> Iterator[str]:
    """A file that begins with the bytes `magic`, in pieces of `block_characters`, with every line end as a newline."""
    codecs.register_error(AS_WINDOWS_1252, _as_windows_1252)
    with path.open("rb") as raw, io.BufferedReader(pa.input_stream(raw, compression_of(magic))) as stream:
        encoding = json.detect_encoding(stream.peek(ENCODING_BYTES)[:ENCODING_BYTES])
        with io.TextIOWrapper(stream, encoding, errors=AS_WINDOWS_1252) as text:
            yield from iter(partial(text.read, block_characters), "")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not Unicode are Windows-1252. Exports that were joined into one file may have both."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end

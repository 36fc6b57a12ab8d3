"""The bytes of a file as text."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
"""By the bytes that a file begins with."""
NARROW_ENCODINGS = ["utf_8", "cp1252"]
WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
WIDE_SAMPLE_BYTES = 256
NARROW_SAMPLE = re.compile(rb"[\x80-\xff].{0,40}[\x80-\xbf]*")
"""A few whole characters of one line, from the first that is not ASCII. So few are unlikely to hold a stray byte."""


def read_text(path: Path, magic: bytes, block_bytes: int) -> Iterator[str]:
    """A file that begins with the bytes `magic`, in pieces of about `block_bytes`, with every line end as a newline."""
    compression = next((kind for start, kind in COMPRESSIONS.items() if magic.startswith(start)), None)
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    with path.open("rb") as raw, io.BufferedReader(pa.input_stream(raw, compression)) as stream:
        blocks = iter(lambda: stream.read(block_bytes) + stream.readline(block_bytes), b"")
        for text in _decode(blocks):
            yield newlines.decode(text)


def _decode(blocks: Iterator[bytes]) -> Iterator[str]:
    """ASCII tells nothing about the encoding, so that is settled where the first other character comes."""
    for block in blocks:
        if block.isascii() and not _is_wide(block):
            yield block.decode("ascii")
        else:
            yield from codecs.iterdecode(chain([block], blocks), _encoding(block), errors="replace")


def _is_wide(block: bytes) -> bool:
    """In UTF-16 and UTF-32, a letter of the Latin alphabet has zero bytes."""
    return b"\0" in block[:4] or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _encoding(block: bytes) -> str:
    """UTF-8 if it fits. Ranked by language alone, a table of ids and numbers is often taken for Windows-1252."""
    from charset_normalizer import from_bytes

    if _is_wide(block):
        sample = block[:WIDE_SAMPLE_BYTES]
        candidates = WIDE_ENCODINGS
    else:
        sample = next(NARROW_SAMPLE.finditer(block)).group()
        candidates = NARROW_ENCODINGS
    fitting = [match.encoding for match in from_bytes(sample, cp_isolation=candidates, threshold=math.inf)]
    return "utf_8" if "utf_8" in fitting else next(iter(fitting), "cp1252")

"""Ids, labels and coordinates from whatever a column holds. Ids are cleaned once for each distinct value."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Array, Bools, Floats, Ints

MISSING = ("", "null", "\\n", "nan", "n/a", "#n/a", "none", "<na>", "nat", "__hive_default_partition__")
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
ROUNDED = r"^\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$"
"""What a spreadsheet, or a column of floats, leaves of a long number."""


def mask(test: pa.Array) -> Bools:
    flags: Bools = test.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


def matches(texts: pa.Array, pattern: str) -> Bools:
    return mask(pc.match_substring_regex(texts, pattern))


def blank(values: pa.Array, where: Bools) -> pa.Array:
    return pc.if_else(where, None, values) if where.any() else values


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the encodings that only save space."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    return column.cast(pa.string()) if column.type in (pa.null(), pa.large_string(), pa.string_view()) else column


def as_text(values: pa.Array) -> pa.Array:
    """Binary in hexadecimal, and whole numbers without a fraction."""
    if "binary" in str(values.type):
        return pa.array([None if value is None else value.hex() for value in values.to_pylist()], pa.string())
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1))
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, digits, values.cast(pa.string()))
    if pa.types.is_duration(values.type):  # a time of day
        values = values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.time64("us"))
    return values.cast(pa.string())


def tidy(values: pa.Array, form: str = "NFC") -> pa.Array:
    """Text without padding, and null for the usual ways to write that a value is missing."""
    texts = as_text(values)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(texts, form)
    texts = pc.utf8_trim(texts, ' \t\n\0"\x1a\u00a0\u3000\ufeff')
    return blank(texts, mask(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING))))


def encoded(column: pa.ChunkedArray | pa.Array) -> tuple[Ints, pa.Array]:
    """A code for each row, and the value of each code. Null is a value."""
    coded = column.dictionary_encode(null_encoding="encode")
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return coded.indices.to_numpy(), coded.dictionary


def labels(columns: Sequence[pa.ChunkedArray]) -> tuple[Ints, pa.Array]:
    """As `encoded`, for tidy text. Several columns are joined by hyphens. Two codes may have one value."""
    codes, values = encoded(plain(columns[0]))
    texts = tidy(values)
    if len(columns) > 1:
        rest_codes, rest = labels(columns[1:])
        codes, pairs = encoded(pa.array(codes.astype(np.int64) * len(rest) + rest_codes))
        first, second = np.divmod(pairs.to_numpy(), max(len(rest), 1))
        texts = pc.binary_join_element_wise(texts.take(first), rest.take(second), "-")
    return codes, texts


def ids(columns: Sequence[pa.ChunkedArray]) -> tuple[Ints, pa.Array]:
    codes, texts = labels(columns)
    return codes, blank(texts, mask(pc.equal(texts, "NA")))


def cell_ids(columns: Sequence[pa.ChunkedArray]) -> tuple[Ints, pa.Array]:
    """As `ids`. `12.0` is `12`, and `1_2`, `1:2`, `1/2` and `1 2` are `1-2`."""
    codes, texts = ids(columns)
    if (respelled := matches(texts, r"^\d+([-_:/| ]\d+|[.,]0\b)+$")).any():
        joined = pc.replace_substring_regex(pc.replace_substring_regex(texts, r"[.,]0\b", ""), "[_:/| ]", "-")
        texts = pc.if_else(respelled, joined, texts)
    return codes, blank(texts, matches(texts, ROUNDED))


def user_numbers(texts: pa.Array) -> Ints:
    """The first eight bytes of the MD5 of each id, little-endian, less the last bit."""
    ids = texts.fill_null("").cast(pa.binary()).to_pylist()
    digests = b"".join([hashlib.md5(text, usedforsecurity=False).digest() for text in ids])
    return np.asarray(np.frombuffer(digests, "<u8")[::2] >> np.uint64(1), np.int64)


def cell_numbers(texts: pa.Array) -> Ints:
    """A 64-bit hash of each id, by which events find their cells."""
    objects: Array = texts.fill_null("").to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(objects, categorize=False)).view(np.int64)


def numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    """NaN where there is no number. A comma is a decimal point."""
    try:
        result: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        texts = pc.replace_substring(pc.replace_substring(tidy(column, "NFKC"), ",", "."), "−", "-")
        result = blank(texts, ~matches(texts, NUMBER)).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return result


def is_position(lat: Floats, lon: Floats) -> Bools:
    """On the globe, and not the 0,0 that stands for unknown."""
    return np.asarray((np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0)))

"""Ids, labels and numbers from whatever a column holds. Ids are cleaned once for each distinct value."""

import hashlib
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Array, Bools, Floats, Ints

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
MISSING = ("", "null", "\\n", "nan", "n/a", "none", "<na>", "nat", "__hive_default_partition__", *SPREADSHEET_ERRORS)
PADDING = ' \t\n\0"\x1a\u00a0\u3000\ufeff'
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"
"""What a spreadsheet, or a column of floats, leaves of a long number. `labels` has written out those that are exact."""

_WRAPPED = r"""^(?:b'([^'\\]+)'|="([^"]+)"?)$"""
"""Python's way to print bytes, `b'007'`, and the formula that keeps zeros in a spreadsheet, `="007"`."""
_ZERO_FRACTION = r"^(-?\d+)[.,]0+$"
_THOUSANDS = r"^\d{1,3},000$"
_SCIENTIFIC = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d?$"
"""`1E5` does not match, because it may be a hexadecimal id."""
_EXACT_DIGITS = 15
"""A float holds every whole number of so many digits."""
_SHORT_ID_DIGITS = 11
"""No program rounds a number of so many digits unless it is told to."""
_NUMERIC_KEY = r"^\d+([-_:/| ]\d+|[.,]0+\b)+$"
"""A cell id of several numbers, however they are joined."""
_PLAIN_KEY = r"^(0|[1-9]\d*)(-(0|[1-9]\d*))+$"


class Encoded(NamedTuple):
    codes: Ints
    """For each row, the index of its value."""
    values: pa.Array


def mask(test: pa.Array) -> Bools:
    """False where the test is null."""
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
    """Bytes as the text that they spell or else in hexadecimal, and whole floats without a fraction."""
    if "binary" in str(values.type):
        return pa.array(map(_bytes_as_text, values.to_pylist()), pa.string(), size=len(values))
    if pa.types.is_floating(values.type):
        return _floats_as_text(values)
    if pa.types.is_decimal(values.type):  # Arrow would write a zero as 0E-10
        return pc.if_else(pc.equal(values, 0), "0", values.cast(pa.string()))
    if pa.types.is_duration(values.type):  # a time of day
        values = values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.time64("us"))
    return values.cast(pa.string())


def _bytes_as_text(value: bytes | None) -> str | None:
    """Each value is judged by itself, so that an id is spelled alike in every file."""
    if value is None:
        return None
    text = value.decode(errors="replace")
    is_text = text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text
    return text if is_text else value.hex()


def _floats_as_text(values: pa.Array) -> pa.Array:
    """A float that is too large to be exact is written as a spreadsheet would, so that it counts as `ROUNDED`."""
    floats = values.to_numpy(zero_copy_only=False)
    is_exact = np.abs(floats) < 2.0 ** (np.finfo(floats.dtype).nmant + 1)
    is_whole = is_exact & (floats == np.floor(floats))
    digits = pa.array(np.where(is_whole, floats, 0).astype(np.int64)).cast(pa.string())
    texts = pc.if_else(is_whole, digits, values.cast(pa.string()))
    is_rounded = np.isfinite(floats) & ~is_exact
    return _replace(texts, is_rounded, [f"{number:.5E}" for number in floats[is_rounded]])


def _replace(texts: pa.Array, where: Bools, replacements: Sequence[str] | pa.Array) -> pa.Array:
    if not where.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(where), pa.array(replacements, pa.string()))


def trimmed(texts: pa.Array, form: str) -> pa.Array:
    """Without padding, and in one of Unicode's normal forms."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.utf8_normalize(texts, form)
    return pc.utf8_trim(texts, PADDING)


def tidy(values: pa.Array, form: str = "NFC") -> pa.Array:
    """Text without padding, and null for the usual ways to write that a value is missing."""
    texts = trimmed(as_text(values), form)
    return blank(texts, mask(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING))))


def encoded(column: pa.ChunkedArray | pa.Array) -> Encoded:
    """A column as its distinct values. Null is a value."""
    coded = column.dictionary_encode(null_encoding="encode")
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return Encoded(codes=coded.indices.to_numpy(), values=coded.dictionary)


def texts_of(column: pa.ChunkedArray) -> Encoded:
    """As `encoded`, for tidy text. Two codes may have one value."""
    codes, distinct = encoded(plain(column))
    return Encoded(codes, tidy(distinct))


def labels(columns: Sequence[pa.ChunkedArray]) -> Encoded:
    """As `texts_of`, with `12` for a whole number that a tool has retyped. Several columns are joined by hyphens."""
    first, *others = columns
    codes, texts = texts_of(first)
    own = Encoded(codes, _untyped(texts))
    if not others:
        return own
    codes, left, right = paired(own, labels(others))
    return Encoded(codes, pc.binary_join_element_wise(left, right, "-"))


class Paired(NamedTuple):
    """Two columns as their distinct pairs of values."""

    codes: Ints
    left: pa.Array
    right: pa.Array


def paired(left: Encoded, right: Encoded) -> Paired:
    base = max(len(right.values), 1)
    codes, pairs = encoded(pa.array(left.codes.astype(np.int64) * base + right.codes))
    left_codes, right_codes = np.divmod(pairs.to_numpy(), base)
    return Paired(codes=codes, left=left.values.take(left_codes), right=right.values.take(right_codes))


def _untyped(texts: pa.Array) -> pa.Array:
    """`12.0`, `12.0000000000`, `1.2e+01`, `b'12'` and `="12"` as `12`. Leading zeros stay."""
    if not matches(texts, """[.,+'"]""").any():
        return texts
    texts = pc.replace_substring_regex(texts, _WRAPPED, r"\1\2")
    without_fraction = pc.replace_substring_regex(texts, _ZERO_FRACTION, r"\1")
    texts = pc.if_else(matches(texts, _THOUSANDS), texts, without_fraction)
    is_scientific = matches(texts, _SCIENTIFIC)
    return _replace(texts, is_scientific, [_written_out(text) for text in texts.filter(is_scientific).to_pylist()])


def _written_out(scientific: str) -> str:
    """The digits of a whole number in scientific notation, unless some may have been lost.

    Java (`1.2E7`) and R (`1.2e+07`) leave out only zeros. A spreadsheet (`1.2E+07`) leaves out what does not fit.
    """
    number = Decimal(scientific.replace(",", "."))
    digits = number.adjusted() + 1
    if digits > _EXACT_DIGITS or number != number.to_integral_value():
        return scientific
    shows_every_digit = len(number.as_tuple().digits) >= digits
    leaves_out_zeros = "+" not in scientific or ("e" in scientific and digits <= _SHORT_ID_DIGITS)
    return str(int(number)) if shows_every_digit or leaves_out_zeros else scientific


def ids(columns: Sequence[pa.ChunkedArray]) -> Encoded:
    """As `labels`, where `NA` is no id. Among groups it is Namibia."""
    codes, texts = labels(columns)
    return Encoded(codes, blank(texts, mask(pc.equal(texts, "NA"))))


def cell_ids(columns: Sequence[pa.ChunkedArray]) -> Encoded:
    """As `ids`, without those that are `ROUNDED`. `1_2`, `1:2`, `1/2`, `1 2` and `01-002` are all `1-2`."""
    codes, texts = ids(columns)
    texts = _plain_keys(texts)
    return Encoded(codes, blank(texts, matches(texts, ROUNDED)))


def stored_cell_ids(texts: pa.Array) -> pa.Array:
    """The ids of a stored cell table as `cell_ids` spells them. An older table has `222-01-10` or `12.000`."""
    return _plain_keys(_untyped(texts))


def _plain_keys(texts: pa.Array) -> pa.Array:
    is_respelled = matches(texts, _NUMERIC_KEY)
    if is_respelled.any():
        is_respelled &= ~matches(texts, f"{_PLAIN_KEY}|{_THOUSANDS}")
    if not is_respelled.any():
        return texts
    keys = pc.replace_substring_regex(texts.filter(is_respelled), r"[.,]0+\b", "")
    keys = pc.replace_substring_regex(keys, r"[-_:/| ]0*(\d)", r"-\1")
    keys = pc.replace_substring_regex(keys, r"^0+(\d+-)", r"\1")
    return _replace(texts, is_respelled, keys)


def user_numbers(texts: pa.Array) -> Ints:
    """The first eight bytes of the MD5 of each id, little-endian, less the last bit."""
    encoded_ids = texts.fill_null("").cast(pa.binary()).to_pylist()
    digests = b"".join([hashlib.md5(text, usedforsecurity=False).digest() for text in encoded_ids])
    halves = np.frombuffer(digests, [("first", "<u8"), ("second", "<u8")])
    return np.asarray(halves["first"] >> np.uint64(1), np.int64)


def cell_numbers(texts: pa.Array) -> Ints:
    """A 64-bit hash of each id, by which events find their cells."""
    return id_hashes(stored_cell_ids(texts))


def id_hashes(texts: pa.Array) -> Ints:
    """As `cell_numbers`, for ids that come straight from `cell_ids`."""
    objects: Array = texts.fill_null("").to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(objects, categorize=False)).view(np.int64)


def numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    """NaN where there is no number. A comma is a decimal point."""
    try:
        result: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        texts = pc.replace_substring(tidy(column, "NFKC"), ",", ".")
        texts = pc.replace_substring(texts, "−", "-")
        result = blank(texts, ~matches(texts, NUMBER)).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return result


def is_position(lat: Floats, lon: Floats) -> Bools:
    """On the globe, and not the 0,0 that stands for unknown."""
    return np.asarray((np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0)))

"""Times in the format that `input.time_format` gives."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Ints
from mobility_core.records.times.units import as_micros

DIGITS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%j": 3, "%H": 2, "%I": 2, "%M": 2, "%S": 2}
DIRECTIVE = re.compile("|".join(DIGITS))


def read_pattern(texts: pa.Array, pattern: str) -> Ints:
    """In UTC if the pattern has an offset, and otherwise as on the clock."""
    padded = _with_leading_zeros(texts, pattern).to_pandas()
    times = pd.to_datetime(padded, format=pattern, errors="coerce", utc=True)
    return as_micros(pa.array(times.dt.as_unit("us")))


def _with_leading_zeros(texts: pa.Array, pattern: str) -> pa.Array:
    """Under `%H%M%S`, strptime would read `530` as 05:03:00. Each word of bare digits gets its full length first."""
    for words_before, word in enumerate(pattern.split()):
        directives = DIRECTIVE.findall(word)
        if len(directives) > 1 and "".join(directives) == word:
            digits = sum(DIGITS[directive] for directive in directives)
            texts = _pad_word(texts, words_before, digits)
    return texts


def _pad_word(texts: pa.Array, words_before: int, digits: int) -> pa.Array:
    short_word = rf"^(?P<before>(?:\S+ +){{{words_before}}})(?P<word>\d{{1,{digits - 1}}})(?P<after> .*|)$"
    if not pc.any(pc.match_substring_regex(texts, short_word)).as_py():
        return texts
    parts = pc.extract_regex(texts, short_word)
    word = pc.utf8_lpad(pc.struct_field(parts, "word"), digits, "0")
    padded = pc.binary_join_element_wise(pc.struct_field(parts, "before"), word, pc.struct_field(parts, "after"), "")
    return pc.coalesce(padded, texts)

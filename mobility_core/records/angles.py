"""Latitudes and longitudes as people write them: in degrees, minutes and seconds, or with a hemisphere's letter."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Floats
from mobility_core.records import values

_MARKS = {"[º˚]|DEG": "°", "[′’‘`´]": "'", "[″”“]|''": '"', "−": "-", ",": "."}  # noqa: RUF001
"""The plain form of each mark."""
_DECIMAL = r"\d{1,2}(?:\.\d+)?"
_BEFORE = r"^(?P<sign>[-+]?) *(?P<before>[NSEW]?) *"
_AFTER = r" *(?P<after>[NSEW]?)$"
_SPELLINGS = (
    # 45.1°N
    r"(?P<degrees>\d{1,3}(?:\.\d+)?) *[°D]?",
    # 45d06m30s, where the first s is no hemisphere
    rf"(?P<degrees>\d{{1,3}}) *[°D] *(?P<minutes>\d{{1,2}}) *M *(?P<seconds>{_DECIMAL}) *S",
    # 45°06'30"N, N 45 06.5, 45:06:30, 45-06-30N and 45N06'30"
    rf"(?P<degrees>\d{{1,3}})(?: *(?P<inside>[NSEW]) *|[ °D:-]+)(?P<minutes>{_DECIMAL})"
    rf"(?:[ 'M:-]+(?P<seconds>{_DECIMAL}) *\"?| *['M]?)",
    # 45N0630
    r"(?P<degrees>\d{1,3})(?P<inside>[NSEW])(?P<minutes>\d\d)(?P<seconds>\d\d(?:\.\d+)?)",
    # 45.06.30 N
    r"(?P<degrees>\d{1,3})\.(?P<minutes>\d\d)\.(?P<seconds>\d\d(?:\.\d+)?)",
)
_PACKED_SPELLINGS = (
    # 450630N and 0090630E
    r"(?P<degrees>\d{2,3})(?P<minutes>\d\d)(?P<seconds>\d\d(?:\.\d+)?)",
    # 4506.5N and 00906.5E, as GPS receivers write them
    r"(?P<degrees>\d{2,3})(?P<minutes>\d\d\.\d+)",
    # 4506N and 00906E. Other runs of five digits could be either of two angles
    r"(?P<degrees>0?\d\d)(?P<minutes>\d\d)",
)
"""These need a hemisphere, for without one they are plain numbers."""


class Angles(NamedTuple):
    degrees: Floats  # negative in the south and the west, and NaN where the text is no angle
    hemisphere: pa.Array  # N, S, E, W, or an empty text

    def is_in(self, hemispheres: str) -> Bools:
        return values.matches(self.hemisphere, f"[{hemispheres}]")


def read_angles(column: pa.ChunkedArray) -> Angles:
    """Each distinct text is read once, by the first spelling that it fits."""
    codes, distinct = values.encoded(column)
    texts = pc.utf8_upper(values.tidy(distinct)).fill_null("")
    for marks, plain in _MARKS.items():
        texts = pc.replace_substring_regex(texts, marks, plain)
    texts = pc.utf8_normalize(texts, "NFKC")

    degrees = np.full(len(texts), np.nan)
    hemisphere = pa.repeat("", len(texts))
    for spelling in _SPELLINGS + _PACKED_SPELLINGS:
        angles = _read_spelling(texts, spelling)
        is_new = np.isnan(degrees) & ~np.isnan(angles.degrees)
        if spelling in _PACKED_SPELLINGS:
            is_new &= angles.is_in("NSEW")
        degrees = np.where(is_new, angles.degrees, degrees)
        hemisphere = pc.if_else(is_new, angles.hemisphere, hemisphere)
    return Angles(degrees=degrees[codes], hemisphere=hemisphere.take(codes))


def _read_spelling(texts: pa.Array, spelling: str) -> Angles:
    found = pc.extract_regex(texts, _BEFORE + spelling + _AFTER)

    def part(name: str) -> pa.Array:
        if f"<{name}>" not in _BEFORE + spelling + _AFTER:
            return pa.repeat("", len(texts))
        return pc.struct_field(found, name).fill_null("")

    def number(name: str) -> Floats:
        return np.asarray(pc.utf8_lpad(part(name), 1, "0").cast(pa.float64()))

    minutes = number("minutes")
    seconds = number("seconds")
    size = number("degrees") + minutes / 60 + seconds / 3600
    hemisphere = pc.binary_join_element_wise(part("before"), part("inside"), part("after"), "")
    has_minus = values.matches(part("sign"), "-")
    is_negative = has_minus | values.matches(hemisphere, "[SW]")

    is_contradictory = values.matches(hemisphere, "..") | (has_minus & values.matches(hemisphere, "[NE]"))
    is_in_range = (minutes < 60) & (seconds <= 60)  # 59.999 seconds are often rounded up to 60
    is_angle = values.mask(found.is_valid()) & is_in_range & ~is_contradictory
    degrees = np.where(is_negative, -size, size)
    return Angles(degrees=np.where(is_angle, degrees, np.nan), hemisphere=hemisphere)

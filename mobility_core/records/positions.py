"""Positions in WGS 84 degrees, from the columns that hold them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from mobility_core.arrays import Floats
from mobility_core.records import values


class Positions(NamedTuple):
    """NaN where a row has none."""

    lat: Floats
    lon: Floats


def read_positions(columns: Mapping[str, Sequence[pa.ChunkedArray]], crs: str | None) -> Positions | None:
    """From the columns of each role, or None if no role holds a position."""
    if "lat" not in columns:
        return None
    lat, lon = (values.numbers(values.plain(columns[role][0])) for role in ("lat", "lon"))
    return Positions(lat, lon)

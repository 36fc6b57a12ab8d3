"""What every format gives: a header, and rows in chunks."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa


class Rows(NamedTuple):
    table: pa.Table
    malformed: list[str]
    """The lines that could not be split into columns."""


Chunk: TypeAlias = Callable[[], Rows]
"""A function that loads some rows. It can be called in any thread."""


class Contents(NamedTuple):
    header: list[str]
    chunks: Callable[[Sequence[str], int], Iterable[Chunk]]
    """Given some names from the header and a number of rows, those columns in chunks of about that size."""


EMPTY = Contents(header=[], chunks=lambda names, chunk_rows: ())

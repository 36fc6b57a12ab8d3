"""What every format gives: a header, and rows in chunks."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa

CHUNK_ROWS = 1_000_000
"""The rows that are parsed at once. Each thread holds one chunk."""


class Rows(NamedTuple):
    table: pa.Table
    malformed: list[str]
    """The lines that could not be split into columns."""


Chunk: TypeAlias = Callable[[], Rows]
"""A function that loads some rows. It can be called in any thread."""


class Contents(NamedTuple):
    header: list[str]
    chunks: Callable[[Sequence[str]], Iterable[Chunk]]
    """Given some names from the header, the chunks of those columns."""


EMPTY = Contents(header=[], chunks=lambda names: ())

"""DataFrames."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
import pyarrow as pa

from mobility_core.records.formats.contents import Chunk, Contents, Rows


def open_frame(frame: pd.DataFrame) -> Contents:
    """The named levels of the index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels).rename(columns=str)
    return Contents(header=list(frame.columns), chunks=partial(_chunks, frame))


def _chunks(frame: pd.DataFrame, names: Sequence[str], chunk_rows: int) -> Iterator[Chunk]:
    for start in range(0, len(frame), chunk_rows):
        yield partial(_load, frame.iloc[start : start + chunk_rows], names)


def _load(frame: pd.DataFrame, names: Sequence[str]) -> Rows:
    return Rows(pa.table({name: _column(frame[name]) for name in names}), malformed=[])


def _column(values: pd.Series) -> pa.Array:
    if pd.api.types.infer_dtype(values) == "datetime":  # objects, each with its own offset or none
        values = values.astype("string")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, shapely's points, or integers of over 64 bits
        return pa.array(values.astype("string"))

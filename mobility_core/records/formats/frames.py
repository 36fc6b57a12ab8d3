"""Frames of pandas, and of Arrow."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
import pyarrow as pa

from mobility_core.places.geo_frames import with_index_as_columns
from mobility_core.records.formats.contents import Chunk, Contents, Rows


def open_frame(frame: pd.DataFrame) -> Contents:
    """The named levels of the index count as columns."""
    frame = with_index_as_columns(frame)
    return Contents(header=list(frame.columns), chunks=partial(_chunks, frame))


def arrow_as_frame(table: pa.Table) -> pd.DataFrame:
    """A frame whose columns keep their Arrow types, but for dictionaries, which become categories."""
    schema = pa.schema([field.with_type(_for_pandas(field.type)) for field in table.schema])
    frame: pd.DataFrame = table.cast(schema).to_pandas(
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind), ignore_metadata=True
    )
    return frame


def _for_pandas(kind: pa.DataType) -> pa.DataType:
    """Polars hands over its text and bytes as views, on which pandas cannot compute."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _for_pandas(kind.value_type))
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)


def _chunks(frame: pd.DataFrame, names: Sequence[str], chunk_rows: int) -> Iterator[Chunk]:
    for start in range(0, len(frame), chunk_rows):
        yield partial(_load, frame.iloc[start : start + chunk_rows], names)


def _load(frame: pd.DataFrame, names: Sequence[str]) -> Rows:
    return Rows(pa.table({name: arrow_column(frame[name]) for name in names}), malformed=[])


def arrow_column(values: pd.Series) -> pa.ChunkedArray:
    if pd.api.types.infer_dtype(values) == "datetime":  # objects, each with its own offset or none
        values = values.astype("string")
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, shapely's points, or integers of over 64 bits
        array = pa.array(values.astype("string"))
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

"""Parquet files."""

from collections.abc import Iterator, Sequence, Set
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.records.formats.contents import Chunk, Contents, Rows


def open_parquet(path: Path) -> Contents:
    with path.open("rb") as stream:
        footer = pq.read_metadata(stream)
    header = footer.schema.to_arrow_schema().names
    return Contents(header=header, chunks=partial(_chunks, path, _columns_in_utc(footer)))


def _columns_in_utc(footer: pq.FileMetaData) -> set[str]:
    """The columns of the old type INT96 that hold UTC, which that type cannot say.

    Hive, Spark and Trino store UTC in it. Impala stores clock times, and pandas records each column's zone.
    """
    if "impala" in (footer.created_by or "").lower():
        return set()
    described = footer.schema.to_arrow_schema().pandas_metadata or {}
    clock_times = {column["name"] for column in described.get("columns", ()) if column["pandas_type"] == "datetime"}
    return {column.path for column in footer.schema if column.physical_type == "INT96"} - clock_times


def _chunks(path: Path, in_utc: Set[str], names: Sequence[str], chunk_rows: int) -> Iterator[Chunk]:
    with path.open("rb") as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us")
        for batch in parquet.iter_batches(chunk_rows, columns=names):
            yield partial(_load, batch, in_utc)


def _load(batch: pa.RecordBatch, in_utc: Set[str]) -> Rows:
    fields = [field.with_type(pa.timestamp("us", "UTC")) if field.name in in_utc else field for field in batch.schema]
    return Rows(pa.table(batch).cast(pa.schema(fields)), malformed=[])

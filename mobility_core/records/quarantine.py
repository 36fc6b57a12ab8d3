"""The quarantine: every rejected row, with its reason and the file that it came from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.records import values
from mobility_core.records.chunks import open_chunk, run_of_shard
from mobility_core.records.countries import group_of
from mobility_core.records.gathering import ParsedChunk, ShardIndex
from mobility_core.records.settings import GroupCodes

QUARANTINE = pa.schema(
    {
        "user": pa.int64(),
        "user_id": pa.string(),
        "time": pa.timestamp("us"),
        "cell": pa.string(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "group": pa.string(),
        "reason": pa.string(),
        "source": pa.string(),
        "text": pa.string(),
    }
)
ROWS_A_WRITE = 2**18  # the rows of many small chunks are written together, and no more are held in memory


def write_quarantine(
    path: Path, second_pass: pa.Table, chunks: Sequence[ParsedChunk], shard: ShardIndex, group_codes: GroupCodes
) -> None:
    """Write the rows that the second pass rejected, and then the shard's rows that the first pass did."""
    with path.open("wb") as sink, pq.ParquetWriter(sink, QUARANTINE) as writer:
        waiting = [conform(second_pass)]
        waiting_rows = len(second_pass)
        for table in _first_pass_rejects(chunks, shard, group_codes):
            if waiting_rows > ROWS_A_WRITE:
                writer.write_table(pa.concat_tables(waiting))
                waiting = []
                waiting_rows = 0
            waiting.append(conform(table))
            waiting_rows += len(table)
        writer.write_table(pa.concat_tables(waiting))


def _first_pass_rejects(
    chunks: Sequence[ParsedChunk], shard: ShardIndex, group_codes: GroupCodes
) -> Iterator[pa.Table]:
    """A table for each chunk. Rows with no user belong to shard 0, and rows with no time to every interval."""
    for chunk in chunks:
        if not chunk.rejected.exists():
            continue
        batch = open_chunk(chunk.rejected)
        candidates = batch[run_of_shard(batch["slot"].to_numpy(), shard.remainder, shard.shards)]
        is_own = candidates["user"].fill_null(0).to_numpy() % shard.shards == shard.remainder
        time = candidates["time"].cast(pa.int64()).fill_null(chunk.interval.start).to_numpy()
        table = pa.table(candidates.filter(is_own & chunk.interval.holds(time)))

        label_of_row, labels = values.encoded(table["group"])
        groups = pa.array([group_of(label, group_codes) for label in labels.to_pylist()], pa.string())
        table = table.drop_columns("group").append_column("group", groups.take(label_of_row))
        yield table.append_column("source", pa.repeat(chunk.file_name, len(table)))


def conform(table: pa.Table) -> pa.Table:
    """With the quarantine's columns and types, and null in the columns that the table lacks."""
    columns = []
    for field in QUARANTINE:
        if field.name in table.column_names:
            columns.append(table[field.name].cast(field.type))
        else:
            columns.append(pa.nulls(len(table), field.type))
    return pa.table(columns, schema=QUARANTINE)

"""The checks of the sequences that training reads: their schema, their values and their grid of steps."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mobility_core.execution.shards import map_shards, shard_files
from mobility_core.execution.sql import connect, frame, parquet
from mobility_core.records import times
from mobility_core.records.gate.checks import BETWEEN, Check

TYPES = {  # a part of the name that DuckDB gives each column's type. Any type will do for the last two
    "user": "INT",
    "trip": "INT",
    "time": "TIMESTAMP WITH TIME ZONE",
    "location": "INT",
    "group": "",
    "split": "",
}
FAULTY_ROWS = {
    "incomplete": "Rows with no user, trip or time",
    "out_of_range": "Rows whose location is out of range",
    "unknown_split": "Rows whose split is unknown",
    "repeated": "Rows that repeat a trip and time",
}
REMEDY = "Discretize the records again."


def summarize_sequences(folder: Path, locations: int, step_minutes: int) -> dict[str, pd.DataFrame]:
    """The table `shards`, with a row of counts for each, and `grids`, with the offsets of steps from a whole step."""
    files = shard_files(folder.absolute())
    rows = list(map_shards(partial(_summarize_shard, locations, step_minutes), files))
    columns = ["file", "bad_column", "rows", *FAULTY_ROWS, "least_offset", "greatest_offset"]
    shards = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(["rows", *FAULTY_ROWS], float))
    offsets = pd.concat([shards.pop("least_offset"), shards.pop("greatest_offset")]).dropna()
    return {"shards": shards, "grids": pd.DataFrame({"offset": offsets.unique()})}


def sequence_checks(folder: Path, step_minutes: int, shards: pd.DataFrame) -> Iterator[Check]:
    def bad_columns(rows: pd.DataFrame) -> list[str]:
        return [f"{row.file}: column {row.bad_column} missing or mistyped. {REMEDY}" for row in rows.itertuples()]

    def faulty_rows(column: str, rows: pd.DataFrame) -> list[str]:
        counts = zip(rows["file"], rows[column], strict=True)
        return [f"{file}: {FAULTY_ROWS[column].lower()}: {count:,.0f}. {REMEDY}" for file, count in counts]

    stop = partial(Check, stops_the_run=True)
    yield stop(
        table="shards",
        title="The columns are there, with their types",
        type="expect_column_values_to_be_null",
        arguments={"column": "bad_column"},
        explain=bad_columns,
    )
    if shards["bad_column"].notna().any():  # then nothing was counted
        return
    yield stop(
        table="shards",
        title="There are sequences",
        type="expect_column_sum_to_be_between",
        arguments={"column": "rows", "min_value": 1},
        explain=lambda _: [f"{folder} holds no sequences. {REMEDY}"],
    )
    for column, title in FAULTY_ROWS.items():
        yield stop(
            table="shards",
            title=title,
            type=BETWEEN,
            arguments={"column": column, "max_value": 0},
            explain=partial(faulty_rows, column),
        )
    yield stop(
        table="grids",
        title="All steps are on one grid",
        type="expect_table_row_count_to_be_between",
        arguments={"max_value": 1},
        explain=lambda _: [f"{folder}, column time: the steps are not {step_minutes} minutes apart. {REMEDY}"],
    )


def _summarize_shard(locations: int, step_minutes: int, file: Path) -> dict[str, Any]:
    with connect(file.parent.parent) as db:
        scan = db.sql(f"FROM {parquet(file)}")
        types = dict(zip(scan.columns, map(str, scan.types), strict=True))
        for column, expected in TYPES.items():
            if column not in types or expected not in types[column]:
                return {"file": file.name, "bad_column": column}
        step = step_minutes * times.MINUTE
        query = f"""
            SELECT count(*) AS "rows",
                count(*) FILTER ("user" IS NULL OR trip IS NULL OR time IS NULL) AS incomplete,
                count(*) - count(*) FILTER (location BETWEEN 0 AND {locations:d} - 1) AS out_of_range,
                count(*) - count(*) FILTER (split::VARCHAR IN ('train', 'validation', 'test')) AS unknown_split,
                count(*) - count(DISTINCT ("user", trip, time)) AS repeated,
                min(epoch_us(time) % {step:d}) AS least_offset,
                max(epoch_us(time) % {step:d}) AS greatest_offset
            FROM {parquet(file)}
        """
        counts = frame(db, query)
    return {"file": file.name, **{column: counts[column].item() for column in counts.columns}}

"""DuckDB connections, and quoting that keeps users' text out of the grammar of a query."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from mobility_core.execution.threads import requested_threads
from mobility_core.files import scratch_folder

if TYPE_CHECKING:
    import pandas as pd

Connection = duckdb.DuckDBPyConnection

_DEFAULT_MEMORY_LIMIT = "2GB"  # of each connection


@contextmanager
def connect(scratch: Path) -> Iterator[Connection]:
    """An offline connection in UTC, which spills under `scratch` past `MOBILITY_MEMORY`."""
    with scratch_folder("spill", scratch) as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": os.environ.get("MOBILITY_MEMORY", _DEFAULT_MEMORY_LIMIT),
            "temp_directory": str(spill),
        }
        threads = requested_threads()
        if threads is not None:  # otherwise DuckDB uses every core
            config["threads"] = threads
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def frame(db: Connection, query: str) -> "pd.DataFrame":
    """A query's rows, which should be few."""
    rows: pd.DataFrame = db.sql(query).df()
    return rows


def literal(text: str | Path) -> str:
    """A string constant."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A column name."""
    return '"' + name.replace('"', '""') + '"'


def parquet(*paths: Path) -> str:
    """A scan of exactly these files, whatever characters their paths hold."""
    files = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"

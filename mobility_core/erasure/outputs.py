"""Erasing rows from tables that the product wrote, such as scores: CSV, Parquet or GeoJSON, by the file's ending."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mobility_core.arrays import Bools, Ints
from mobility_core.erasure.target import Target
from mobility_core.files import atomic_write, read_json
from mobility_core.records import values
from mobility_core.records.times import NO_TIME

ENDINGS = (".csv", ".parquet", ".geojson")

_ESCAPED_FORMULA = r"^'(\s*[-+=@]|[\t\r])"  # as a CSV output has an id that a spreadsheet would run


@dataclass(frozen=True)
class OutputErasure:
    path: Path
    goes: Bools  # for each row

    @classmethod
    def of(cls, path: Path, target: Target) -> Self:
        """Users are known by `user_id`, or by their key in `user`. Rows with no `time` expire with the first."""
        table = read_columns(path, ["user_id", "user", "time"])
        micros = _times(table)
        goes = target.holds(_user_keys(table), micros, with_undated=bool(target.is_expired(micros).any()))
        return cls(path, goes)

    @property
    def rows(self) -> int:
        return int(self.goes.sum())

    def apply(self) -> None:
        write = {".csv": _filter_csv, ".parquet": _filter_parquet, ".geojson": _filter_geojson}[
            self.path.suffix.lower()
        ]
        with atomic_write(self.path) as draft:
            write(self.path, ~self.goes, draft)


def read_columns(path: Path, names: Sequence[str]) -> pa.Table:
    """A column that the file lacks is null. Raises `ValueError` for a file that is not what its ending says."""
    with path.open("rb") as stream:
        match path.suffix.lower():
            case ".parquet":
                file = pq.ParquetFile(stream)
                table = file.read([name for name in names if name in file.schema_arrow.names])
                absent = pa.nulls(file.metadata.num_rows, pa.string())
                return pa.table({name: table[name] if name in table.column_names else absent for name in names})
            case ".geojson":
                rows = [feature.get("properties") or {} for feature in json.load(stream).get("features", ())]
                return pa.table({name: [row.get(name) for row in rows] for name in names})
            case _:
                as_text = pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), include_columns=names, include_missing_columns=True
                )
                multiline = pyarrow.csv.ParseOptions(newlines_in_values=True)
                return pyarrow.csv.read_csv(stream, parse_options=multiline, convert_options=as_text)


def _user_keys(table: pa.Table) -> Ints:
    if pa.types.is_int64(table["user"].type):
        return np.asarray(table["user"].fill_null(0).to_numpy())
    codes, ids = values.ids([table["user_id"]])
    return values.user_numbers(pc.replace_substring_regex(ids, _ESCAPED_FORMULA, r"\1"))[codes]


def _times(table: pa.Table) -> Ints:
    codes, distinct = values.encoded(values.plain(table["time"]))
    times = pd.DatetimeIndex(pd.to_datetime(distinct.to_pandas(), utc=True, format="ISO8601", errors="coerce"))
    return np.where(times.isna(), NO_TIME, times.as_unit("us").astype(np.int64))[codes]


def _filter_csv(path: Path, keep: Bools, draft: Path) -> None:
    with path.open(encoding="utf-8", newline="") as source, draft.open("w", encoding="utf-8", newline="") as sink:
        rows = filter(None, csv.reader(source))
        writer = csv.writer(sink, lineterminator="\n")
        writer.writerow(next(rows))
        writer.writerows(compress(rows, keep))


def _filter_parquet(path: Path, keep: Bools, draft: Path) -> None:
    with path.open("rb") as source, draft.open("wb") as sink:
        table = pq.ParquetFile(source).read()
        plain = pa.table(list(map(values.plain, table.columns)), names=table.column_names)
        pq.write_table(plain.filter(keep), sink)


def _filter_geojson(path: Path, keep: Bools, draft: Path) -> None:
    collection = read_json(path)
    collection["features"] = list(compress(collection["features"], keep))
    draft.write_text(json.dumps(collection, ensure_ascii=False) + "\n", encoding="utf-8")

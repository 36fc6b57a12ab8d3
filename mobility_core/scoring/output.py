"""Tables as CSV, Parquet or GeoJSON, by the file's ending."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.execution.sql import Connection, connect, identifier, literal
from mobility_core.files import atomic_write

ENDINGS = (".csv", ".parquet", ".geojson")

_FORMULA_START = r"^(\s*[-+=@]|[\t\r])"  # text that a spreadsheet would run
_SIGNED_NUMBER = r"[-+][0-9]+(\.[0-9]+)?"  # such as a phone number, which begins like a formula and is harmless
_FEATURES_PER_FETCH = 10_000  # held in memory while GeoJSON is written


def check_target(out: Path, endings: Sequence[str] = ENDINGS) -> None:
    """Refuse an output that cannot be written, before the work is done."""
    if out.suffix.lower() not in endings:
        raise SettingsError(f"The output {out} must end in one of {', '.join(endings)}.")
    if out.is_dir():
        raise SettingsError(f"The output {out} is a folder. Name a file.")


def write_table(table: pd.DataFrame, out: Path) -> None:
    """As `write_query`, for a frame."""
    with connect(out.parent) as db:
        db.register("source", table)
        write_query(db, "FROM source", out)


def write_query(db: Connection, query: str, out: Path) -> None:
    """Stream a query's rows, in order, to a file that appears whole.

    GeoJSON takes its shapes from a column `geometry` of GeoJSON text, or else makes points of `lat` and `lon`.
    """
    check_target(out)
    ending = out.suffix.lower()
    with atomic_write(out) as draft:
        if ending == ".geojson":
            _write_geojson(db, query, draft)
        elif ending == ".csv":
            _write_csv(db, query, draft)
        else:
            db.execute(f"COPY ({query}) TO {literal(draft)} (FORMAT parquet)")


def _write_csv(db: Connection, query: str, file: Path) -> None:
    columns = []
    for name, sql_type in _column_types(db, query).items():
        value = _with_iso_times(name, sql_type)
        if sql_type == "VARCHAR":
            value = _escape_formulas(value)
        columns.append(f"{value} AS {identifier(name)}")
    db.execute(f"COPY (SELECT {', '.join(columns)} FROM ({query})) TO {literal(file)} (FORMAT csv)")


def _write_geojson(db: Connection, query: str, file: Path) -> None:
    feature = _geojson_feature(_column_types(db, query))
    db.execute(f"SELECT {feature} FROM ({query})")
    with file.open("w", encoding="utf-8") as sink:
        sink.write('{"type": "FeatureCollection", "features": [')
        separator = "\n"
        while rows := db.fetchmany(_FEATURES_PER_FETCH):
            sink.write(separator + ",\n".join(text for (text,) in rows))
            separator = ",\n"
        sink.write("\n]}\n")


def _column_types(db: Connection, query: str) -> dict[str, str]:
    """The SQL type of each column of a query."""
    relation = db.sql(query)
    return {name: str(sql_type) for name, sql_type in zip(relation.columns, relation.types, strict=True)}


def _with_iso_times(name: str, sql_type: str) -> str:
    """SQL for a column's value. A time becomes text in ISO 8601: in UTC, or as it is if it has no zone."""
    if sql_type.startswith("TIMESTAMP"):
        zone = "Z" if sql_type.endswith("WITH TIME ZONE") else ""
        return f"strftime(make_timestamp(epoch_us({identifier(name)})), '%Y-%m-%dT%H:%M:%S{zone}')"
    return identifier(name)


def _escape_formulas(text: str) -> str:
    """SQL that puts an apostrophe before text that a spreadsheet would run as a formula."""
    starts_like_formula = f"regexp_matches({text}, {literal(_FORMULA_START)})"
    is_signed_number = f"regexp_full_match({text}, {literal(_SIGNED_NUMBER)})"
    apostrophe = literal("'")
    return f"CASE WHEN {starts_like_formula} AND NOT {is_signed_number} THEN {apostrophe} || {text} ELSE {text} END"


def _geojson_feature(column_types: dict[str, str]) -> str:
    """SQL for a row as a GeoJSON feature."""
    if "geometry" in column_types:
        geometry = "geometry::JSON"
    else:
        geometry = "CASE WHEN lat IS NOT NULL THEN json_object('type', 'Point', 'coordinates', [lon, lat]) END"
    properties = ", ".join(
        f"{literal(name)}, {_with_iso_times(name, sql_type)}"
        for name, sql_type in column_types.items()
        if name != "geometry"
    )
    return f"json_object('type', 'Feature', 'geometry', {geometry}, 'properties', json_object({properties}))"

"""Tables as CSV, Parquet or GeoJSON, by the file's ending."""

from pathlib import Path

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.execution.sql import Connection, connect, identifier, literal
from mobility_core.files import atomic_write

ENDINGS = (".csv", ".parquet", ".geojson")


def check_target(out: Path) -> None:
    """Refuse an output that cannot be written, before the work is done."""
    if out.suffix.lower() not in ENDINGS:
        raise SettingsError(f"The output {out} must end in one of {', '.join(ENDINGS)}.")
    if out.is_dir():
        raise SettingsError(f"The output {out} is a folder. Name a file.")


def write_table(table: pd.DataFrame, out: Path) -> None:
    with connect(out.parent) as db:
        db.register("source", table)
        write_query(db, "FROM source", out)


def write_query(db: Connection, query: str, out: Path) -> None:
    """Stream a query's rows, in order, to a file that appears whole.

    GeoJSON takes its shapes from a column `geometry` of GeoJSON text, or else makes points of `lat` and `lon`.
    """
    check_target(out)
    relation = db.sql(query)
    types = {name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True)}
    with atomic_write(out) as draft:
        if out.suffix.lower() == ".geojson":
            _write_geojson(db, query, types, draft)
        elif out.suffix.lower() == ".csv":
            columns = (f"{_inert(_readable(name, kind), kind)} AS {identifier(name)}" for name, kind in types.items())
            db.execute(f"COPY (SELECT {', '.join(columns)} FROM ({query})) TO {literal(draft)} (FORMAT csv)")
        else:
            db.execute(f"COPY ({query}) TO {literal(draft)} (FORMAT parquet)")


def _readable(name: str, kind: str) -> str:
    """Times in ISO 8601."""
    if kind.startswith("TIMESTAMP"):
        return f"strftime(make_timestamp(epoch_us({identifier(name)})), '%Y-%m-%dT%H:%M:%SZ')"
    return identifier(name)


def _inert(value: str, kind: str) -> str:
    """An apostrophe before text that a spreadsheet would run as a formula. A signed number is none."""
    if kind != "VARCHAR":
        return value
    runs = (
        rf"regexp_matches({value}, '^(\s*[-+=@]|[\t\r])') AND NOT regexp_full_match({value}, '[-+][0-9]+(\.[0-9]+)?')"
    )
    return f"CASE WHEN {runs} THEN '''' || {value} ELSE {value} END"


def _write_geojson(db: Connection, query: str, types: dict[str, str], draft: Path) -> None:
    point = "CASE WHEN lat IS NOT NULL THEN json_object('type', 'Point', 'coordinates', [lon, lat]) END"
    shape = "geometry::JSON" if "geometry" in types else point
    values = (f"{literal(name)}, {_readable(name, kind)}" for name, kind in types.items() if name != "geometry")
    feature = f"json_object('type', 'Feature', 'geometry', {shape}, 'properties', json_object({', '.join(values)}))"
    db.execute(f"SELECT {feature} FROM ({query})")
    with draft.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        separator = "\n"
        while rows := db.fetchmany(10_000):
            file.write(separator + ",\n".join(row[0] for row in rows))
            separator = ",\n"
        file.write("\n]}\n")

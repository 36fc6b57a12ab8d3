"""Raw files to clean events."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mobility_core.records.settings import Clean, Input
from mobility_core.records.validation import Validation
from mobility_core.shards import part_name
from mobility_core.sql import Connection, connect, identifier, literal, parquet

Source: TypeAlias = Path | pd.DataFrame
NAMES = {"user": "user_id", "time": "timestamp", "cell": "cell_id", "lat": "lat", "lon": "lon", "group": "nationality"}


@dataclass(frozen=True)
class Snapshot:
    name: str
    events: Sequence[Source]
    cells: Sequence[Source] = ()


def _scans(db: Connection, sources: Sequence[Source], mapping: Mapping[str, str | list[str]]) -> list[str]:
    queries = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            db.register(f"frame{id(source)}", source)
            scans = [f"frame{id(source)}"]
        else:
            files = sorted(p for p in source.rglob("[!._]*") if p.is_file()) if source.is_dir() else [source]
            scans = [
                parquet(p) if p.suffix == ".parquet" else f"read_csv({literal(p)}, all_varchar=true)" for p in files
            ]
        for scan in scans:
            have, fields = db.sql(f"FROM {scan}").columns, []
            for role, default in NAMES.items():
                names = mapping.get(role, default)
                names = [names] if isinstance(names, str) else names
                joined = " || ' ' || ".join(f"{identifier(n)}::VARCHAR" for n in names)
                fields.append(f'{joined if names[0] in have else "NULL::VARCHAR"} AS "{role}"')
            queries.append(f"SELECT {', '.join(fields)} FROM {scan}")
    return queries


def read_records(
    snapshots: Sequence[Snapshot],
    out: Path,
    input: Input,
    clean: Clean,
    *,
    known_cells: pd.DataFrame | None = None,
    cache: Path | None = None,
    shards: int | None = None,
) -> Validation:
    shards = shards or int(os.environ.get("MOBILITY_SHARDS", 1))
    with connect(out) as db:
        db.execute("CREATE TABLE cells (cell VARCHAR, lat DOUBLE, lon DOUBLE)")
        for query in _scans(db, [c for s in snapshots for c in s.cells], input.cell_columns):
            db.execute(f"INSERT INTO cells SELECT cell, lat, lon FROM ({query}) ANTI JOIN cells USING (cell)")
        if known_cells is not None:
            db.register("known", known_cells)
            db.execute("INSERT INTO cells SELECT cell, lat, lon FROM known ANTI JOIN cells USING (cell)")
        db.execute(f"COPY cells TO {literal(out / 'cells.parquet')}")
        raw = " UNION ALL ".join(_scans(db, [e for s in snapshots for e in s.events], input.columns))
        db.execute(f"""
            CREATE TABLE judged AS
            SELECT (md5_number_upper(r.user) >> 1)::BIGINT AS user, r.user AS user_id,
                CASE WHEN regexp_matches(r.time, ':\\d\\d(\\.\\d+)?(Z|[+-][\\d:]+)$') THEN TRY_CAST(r.time AS TIMESTAMPTZ)
                    ELSE timezone({literal(input.timezone)}, TRY_CAST(r.time AS TIMESTAMP)) END::TIMESTAMP AS time,
                coalesce(c.lat, r.lat::DOUBLE) AS lat, coalesce(c.lon, r.lon::DOUBLE) AS lon,
                c.lat IS NULL AS is_fix, r."group",
                CASE WHEN r.user IS NULL THEN 'missing_user' WHEN TRY_CAST(r.time AS TIMESTAMP) IS NULL THEN 'bad_time'
                    WHEN c.lat IS NULL AND r.lat IS NULL THEN 'unknown_cell'
                    WHEN row_number() OVER (PARTITION BY r.user, r.time, r.cell, r.lat, r.lon) > 1 THEN 'duplicate'
                END AS reason
            FROM ({raw}) r LEFT JOIN cells c USING (cell)""")
        for name, fields, test in (
            ("events", "* EXCLUDE (reason)", "IS NULL"),
            ("rejected", "*, 'events' AS source", "IS NOT NULL"),
        ):
            (out / name).mkdir(exist_ok=True)
            for shard in range(shards):
                db.execute(f"""
                    COPY (SELECT {fields} FROM judged WHERE reason {test} AND coalesce("user", 0) % {shards} = {shard}
                        ORDER BY "user", time, lat, lon) TO {literal(out / name / part_name(shard))}""")
        counts = dict(db.sql("SELECT reason, count(*) FROM judged GROUP BY ALL").fetchall())
    return Validation(sum(counts.values()), counts.pop(None, 0), counts)

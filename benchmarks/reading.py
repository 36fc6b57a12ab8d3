"""What tolerance costs: a clean CSV file through the whole reader, beside a typed DuckDB read that cleans alike."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, row, timed
from mobility_core.execution.shards import shard_files, shard_name
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.places.geometry import EARTH_RADIUS_KM
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.settings import Clean, Input

CELLS = 20_000


def write_input(folder: Path, events: int) -> None:
    """A month in time order, 100 events a user, with a few duplicates, unknown cells and impossible hops."""
    with connect(folder) as db:
        db.execute(f"""
            COPY (SELECT 222000000 + i AS cell_id, 38 + i // 100 / 25 AS lat, 10 + i % 100 / 50 AS lon
                FROM range({CELLS}) t(i)) TO {literal(folder / "cells.csv")};
            COPY (
                SELECT left(md5(person::VARCHAR), 16) AS user_id,
                    TIMESTAMP '2024-06-01' + to_seconds(n * 2592000 // {events}) AS timestamp,
                    222000000 + CASE WHEN n % 101 = 0 THEN hash(n + 1) % {CELLS + 5000}
                        ELSE hash(person) % {CELLS - 3} + hash(n + 1) % 3 END AS cell_id,
                    ['NL', 'DE', 'KR', 'US'][1 + person::BIGINT % 4] AS nationality
                FROM (SELECT i - (i % 97 = 1)::INT AS n, hash(n) % {max(events // 100, 1)} AS person
                    FROM range({events}) t(i))
            ) TO {literal(folder / "events.csv")}""")


def reader(folder: Path, out: Path) -> None:
    snapshot = Snapshot("clean", [folder / "events.csv"], [folder / "cells.csv"])
    read_records([snapshot], out, Input(timezone="Europe/Rome"), Clean())


def bare_duckdb(folder: Path, out: Path) -> None:
    """Fixed columns and types, no quarantine and no counts. Each id is hashed once."""
    (out / "events").mkdir(parents=True)
    with connect(out) as db:
        db.execute(f"""
            CREATE MACRO km(a, b, c, d) AS {2 * EARTH_RADIUS_KM} * asin(sqrt(
                sin(radians(c - a) / 2) ^ 2 + cos(radians(a)) * cos(radians(c)) * sin(radians(d - b) / 2) ^ 2));
            CREATE MACRO fast(km, start, stop) AS km > greatest(10, 400 * (epoch(stop) - epoch(start)) / 3600);
            CREATE TABLE events AS SELECT DISTINCT * FROM read_csv({literal(folder / "events.csv")}, columns = {{
                user_id: 'VARCHAR', timestamp: 'TIMESTAMP', cell_id: 'BIGINT', nationality: 'VARCHAR'}}, header = true);
            COPY (
                WITH users AS (
                    SELECT user_id, (md5_number_upper(user_id) >> 1)::BIGINT AS "user" FROM events GROUP BY user_id
                ), placed AS (
                    SELECT "user", user_id, timezone('Europe/Rome', timestamp)::TIMESTAMP AS time, lat, lon,
                        false AS is_fix, nationality AS "group"
                    FROM events JOIN users USING (user_id)
                        JOIN read_csv({literal(folder / "cells.csv")}) USING (cell_id)
                ), legs AS (
                    SELECT *, lag(time) OVER w AS t0, lag(lat) OVER w AS lat0, lag(lon) OVER w AS lon0,
                        lead(time) OVER w AS t1, lead(lat) OVER w AS lat1, lead(lon) OVER w AS lon1
                    FROM placed WINDOW w AS (PARTITION BY "user" ORDER BY time, lat, lon)
                )
                SELECT "user", user_id, time, lat, lon, is_fix, "group" FROM legs
                WHERE (fast(km(lat0, lon0, lat, lon), t0, time) AND fast(km(lat, lon, lat1, lon1), time, t1)
                    AND t0 IS NOT NULL AND t1 IS NOT NULL) IS NOT TRUE
                ORDER BY "user", time, lat, lon
            ) TO {literal(out / "events" / shard_name(0))}""")


def reading(quick: bool) -> list[Row]:
    """The reader also keeps the few events that lie between two hops, or on the way of a fast journey."""
    events = 20_000 if quick else 10_000_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_input(folder, events)
        ours, theirs = (timed(partial(read, folder, folder / read.__name__))[1] for read in (reader, bare_duckdb))
        own, other = (parquet(*shard_files(folder / name / "events")) for name in ("reader", "bare_duckdb"))
        with connect(folder) as db:
            ((only_ours, only_theirs),) = db.sql(f"""SELECT
                (SELECT count(*) FROM (FROM {own} EXCEPT ALL FROM {other})),
                (SELECT count(*) FROM (FROM {other} EXCEPT ALL FROM {own}))""").fetchall()
    same = not only_theirs and only_ours <= events / 10_000
    return [row(f"Read and clean {events:,} CSV events", ours, "DuckDB with fixed columns and types", theirs, same)]

"""From a shard of events to one location a step. Training and scoring both go through here."""

from pathlib import Path

import pyarrow as pa

from mobility_core import geometry
from mobility_core.arrays import Floats
from mobility_core.sql import Connection, parquet
from mobility_core.traces.clock import Clock

DAY_US = 86_400_000_000


def open_trips(db: Connection, shard: Path, new_trip_after_days: float) -> None:
    """Make the tables `events` and `trips`, joined by `trip_key`.

    A shard is sorted by user and time, so one streaming pass finds the silences. A trip's group is its first label.
    """
    db.execute(f"""
        CREATE TEMP TABLE events AS
        WITH marked AS (
            SELECT user, time, lat, lon, is_fix, "group",
                   user IS DISTINCT FROM lag(user) OVER ()
                       OR epoch_us(time) - lag(epoch_us(time)) OVER () > {new_trip_after_days * DAY_US} AS opens
            FROM {parquet(shard)}
        )
        SELECT * EXCLUDE (opens), count(nullif(opens, false)) OVER (ROWS UNBOUNDED PRECEDING)::INTEGER AS trip_key
        FROM marked;

        CREATE TEMP TABLE trips AS
        WITH labels AS (
            SELECT trip_key, "group", any_value(user) AS user, min(time) AS since, max(time) AS until, count(*) AS n
            FROM events GROUP BY trip_key, "group"
        )
        SELECT trip_key, any_value(user) AS user, max(until) AS until, sum(n)::BIGINT AS events,
               epoch_us(max(until)) - epoch_us(min(since)) AS stay_us,
               arg_min("group", (since, "group")) AS "group",
               (trip_key - min(trip_key) OVER (PARTITION BY any_value(user)))::INTEGER AS trip
        FROM labels GROUP BY trip_key
    """)


def visits_sql(db: Connection, clock: Clock, locations: Floats, within_km: float | None = None) -> str:
    """The `events` counted by trip, step and nearest location. Those beyond `within_km` are left out."""
    positions = db.sql("SELECT DISTINCT lat, lon FROM events").fetchnumpy()
    lat, lon = (positions[axis] for axis in ("lat", "lon"))
    nearest = geometry.nearest(locations, geometry.points(lat, lon), within_km)
    db.register("placed", pa.table({"lat": lat, "lon": lon, "location": nearest.astype("int32")}))
    return f"""(
        SELECT trip_key, {clock.step_sql("time")} AS step, location, count(*)::INTEGER AS events, max(time) AS seen
        FROM events JOIN placed USING (lat, lon) WHERE location >= 0 GROUP BY ALL
    )"""


def steps_sql(visits: str) -> str:
    """Each step's location: the one with most events, then the one seen last, then the one made first."""
    return f"""(
        SELECT trip_key, step, arg_max(location, (events, seen, -location)) AS location,
               sum(events)::INTEGER AS events, max(seen) AS seen
        FROM {visits} GROUP BY trip_key, step
    )"""

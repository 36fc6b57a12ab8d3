"""Clean events to sequences of locations: four passes over the shards, with small global tables between them."""

import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core import geometry
from mobility_core.arrays import Floats
from mobility_core.errors import DataError
from mobility_core.files import write_json
from mobility_core.settings import Settings
from mobility_core.shards import map_shards, parts
from mobility_core.sql import Connection, connect, frame, literal, parquet
from mobility_core.traces import funnel
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.locations import choose_centres, count_positions, too_many_locations
from mobility_core.traces.settings import MAX_LOCATIONS, Visitors
from mobility_core.traces.split import SPLITS, Splitter
from mobility_core.traces.steps import DAY_US, open_trips, steps_sql, visits_sql
from mobility_core.traces.traces import Traces

Left = dict[str, tuple[int, int]]  # the users and events left after a rule


def discretize(events: Path, out: Path, settings: Settings) -> Dataset:
    """Turn the shards in the folder `events` into a data set in the folder `out`."""
    out, shards, rules = out.absolute(), parts(events.absolute()), settings.discretize
    (out / "sequences").mkdir(parents=True)
    counted: list[Left] = []

    def require(survivors: int) -> None:
        if not survivors:
            raise DataError(f"Nothing is left to train on. {funnel.blame(funnel.add_up(counted), settings)}")

    with tempfile.TemporaryDirectory(prefix=".work-", dir=out) as folder:
        work = Path(folder)
        left, positions, years = zip(*map_shards(partial(_select_trips, work, settings), shards), strict=True)
        counted += left
        require(sum(map(len, positions)))
        clock = Clock.of(settings.input.timezone, rules.step_minutes, max(years))
        centres = choose_centres(pd.concat(positions), rules.resolution_km)

        points = geometry.points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
        use = pd.concat(map_shards(partial(_place, work, clock, points), shards)).groupby("location").sum()
        centres = centres.join(use.reindex(centres.index, fill_value=0))
        centres["busy"] = centres["events"] >= rules.min_events
        centres["kept"] = centres["busy"] & (centres["users"] >= rules.min_users)
        locations = centres.loc[centres["kept"], ["lat", "lon", "events", "users"]].reset_index(drop=True)
        if len(locations) > MAX_LOCATIONS:
            raise too_many_locations(MAX_LOCATIONS, rules.resolution_km)

        left, seen = zip(*map_shards(partial(_choose_steps, work, settings.visitors, centres), shards), strict=True)
        counted += left
        require(sum(map(len, seen)))
        steps = pd.concat(seen).groupby("step")["users"].sum()
        splitter = Splitter.of(settings.split, steps.index.to_numpy(), steps.to_numpy())

        write = partial(_write_sequences, work, out / "sequences", clock, splitter, settings.window)
        left, examples, groups = zip(*map_shards(write, shards), strict=True)

    locations.rename_axis("location").reset_index().to_parquet(out / "locations.parquet")
    users = pd.concat(groups).groupby("group")["users"].sum()
    summary = {
        "settings": settings.model_dump(mode="json", exclude={"translation", "privacy"}),
        "clock": asdict(clock),
        "steps": [int(steps.index[0]), int(steps.index[-1])],
        "cuts": splitter.cuts,
        "groups": {str(group): int(users[group]) for group in sorted(users.index)},
        "examples": dict(zip(SPLITS, np.sum(examples, axis=0).tolist(), strict=True)),
        "funnel": funnel.add_up([*counted, *left]).to_dict("records"),
    }
    write_json(out / "dataset.json", summary)
    return Dataset(out)


def _select_trips(work: Path, settings: Settings, shard: Path) -> tuple[Left, pd.DataFrame, int]:
    """Keep the short trips of visitors. Returns what is left, the events at each position, and the last year."""
    visitors = settings.visitors
    with connect(work) as db:
        open_trips(db, shard, visitors.new_trip_after_days)
        left = {"input": _left(db, "trips")}
        db.execute('DELETE FROM trips WHERE list_contains(?::VARCHAR[], "group")', [list(visitors.exclude_groups)])
        left["visitors.exclude_groups"] = _left(db, "trips")
        if visitors.max_stay_days is not None:
            db.execute("DELETE FROM trips WHERE stay_us > ?", [visitors.max_stay_days * DAY_US])
        left["visitors.max_stay_days"] = _left(db, "trips")
        db.execute("""CREATE TEMP VIEW kept AS
                      SELECT trip_key, time, lat, lon, is_fix FROM events SEMI JOIN trips USING (trip_key)""")
        _save(db, "kept", work, "events", shard)
        _save(db, "trips", work, "trips", shard)
        year = db.sql("SELECT coalesce(year(max(until)), 1970) FROM trips").fetchall()[0][0]
        return left, count_positions(db, "kept", settings.discretize.resolution_km), year


def _place(work: Path, clock: Clock, centres: Floats, shard: Path) -> pd.DataFrame:
    """Put each event at its nearest location. Returns the events and users of each."""
    with connect(work) as db:
        _load(db, work, shard, "events", "trips")
        _save(db, visits_sql(db, clock, centres), work, "visits", shard)
        _load(db, work, shard, "visits")
        return frame(
            db,
            """
            SELECT location, sum(visits.events)::BIGINT AS events, count(DISTINCT user) AS users
            FROM visits JOIN trips USING (trip_key) GROUP BY location
        """,
        )


def _choose_steps(work: Path, visitors: Visitors, centres: pd.DataFrame, shard: Path) -> tuple[Left, pd.DataFrame]:
    """Drop rare locations, give each step one location, and drop trips that never move. Counts users by step."""
    with connect(work) as db:
        _load(db, work, shard, "visits", "trips")
        db.register("centres", centres.assign(location=centres.index, number=centres["kept"].cumsum() - 1))
        db.execute(
            "CREATE TEMP VIEW rated AS SELECT visits.*, busy, kept, number FROM visits JOIN centres USING (location)"
        )
        left = {
            "discretize.min_events": _left(db, _by_trip("(FROM rated WHERE busy)")),
            "discretize.min_users": _left(db, _by_trip("(FROM rated WHERE kept)")),
        }
        kept = "(SELECT trip_key, step, number::INTEGER AS location, events, seen FROM rated WHERE kept)"
        db.execute(f"CREATE TEMP TABLE steps AS SELECT * EXCLUDE (seen) FROM {steps_sql(kept)}")
        if visitors.drop_stationary:
            db.execute("""DELETE FROM steps WHERE trip_key IN
                          (SELECT trip_key FROM steps GROUP BY trip_key HAVING min(location) = max(location))""")
        left["visitors.drop_stationary"] = _left(db, _by_trip("steps"))
        _save(db, "(FROM steps ORDER BY trip_key, step)", work, "steps", shard)
        return left, frame(db, "SELECT step, count(*) AS users FROM steps GROUP BY step")


def _write_sequences(
    work: Path, out: Path, clock: Clock, splitter: Splitter, window: int, shard: Path
) -> tuple[Left, list[int], pd.DataFrame]:
    """Split the steps and write them. Returns what the window leaves, the examples a split and the users a group."""
    steps, trips = (pq.ParquetFile(_path(work, name, shard)).read() for name in ("steps", "trips"))
    trips = trips.select(["trip_key", "user", "trip", "group"]).sort_by("trip_key")
    owner = np.searchsorted(trips["trip_key"].to_numpy(), steps["trip_key"].to_numpy())
    user, trip = trips["user"].to_numpy()[owner], trips["trip"].to_numpy()[owner]
    step, location = steps["step"].to_numpy(), steps["location"].to_numpy()
    split = splitter(user, step)
    columns: dict[str, Any] = {"user": user, "trip": trip, "time": clock.start(step), "location": location}
    labels = {"group": trips["group"].take(owner), "split": pa.array(SPLITS).take(split)}
    pq.write_table(pa.table(columns | labels), out / shard.name, compression="zstd")

    traces = Traces.from_rows(user, trip, owner, step, location, split)
    examples = [traces.examples(window, part) for part in range(len(SPLITS))]
    last, used = np.concatenate(examples), np.zeros(len(traces), bool)
    for offset in range(-window + 1, 2):
        used[last + offset] = True
    left = {"window": (len(pd.unique(user[last])), int(steps["events"].to_numpy()[used].sum()))}
    travellers = trips.take(owner[traces.offsets[:-1]]).to_pandas()
    groups = travellers.groupby("group", as_index=False).agg(users=("user", "nunique"))
    return left, [len(rows) for rows in examples], groups


def _left(db: Connection, trips: str) -> tuple[int, int]:
    users, events = db.sql(f"SELECT count(DISTINCT user), coalesce(sum(events), 0) FROM {trips}").fetchall()[0]
    return users, events


def _by_trip(rows: str) -> str:
    return f"""(SELECT trip_key, sum(events) AS events FROM {rows} GROUP BY trip_key)
               JOIN (SELECT trip_key, user FROM trips) USING (trip_key)"""


def _path(work: Path, table: str, shard: Path) -> Path:
    return work / f"{table}-{shard.name}"


def _save(db: Connection, rows: str, work: Path, table: str, shard: Path) -> None:
    db.execute(f"COPY (FROM {rows}) TO {literal(_path(work, table, shard))} (FORMAT parquet, COMPRESSION lz4)")


def _load(db: Connection, work: Path, shard: Path, *tables: str) -> None:
    for table in tables:
        db.execute(f"CREATE TEMP VIEW {table} AS FROM {parquet(_path(work, table, shard))}")

"""Raw records as a model sees them. No user is dropped: one who cannot be located has a status that says why."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.records.reader import Snapshot, Source, read_records
from mobility_core.records.settings import Input
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake
from mobility_core.shards import parts
from mobility_core.sql import connect, frame, parquet
from mobility_core.traces.dataset import codes
from mobility_core.traces.split import TEST
from mobility_core.traces.steps import open_trips, steps_sql, visits_sql
from mobility_core.traces.traces import Traces

OK = "ok"


@dataclass(frozen=True)
class Records:
    """What to score."""

    events: Sequence[Source]
    cells: Sequence[Source] = ()  # antennas newer than the model
    input: Input | None = None  # how to read them, if not as in training
    scratch: Path | None = None  # where working files go; by default the system's temporary folder


@dataclass(frozen=True)
class Recent:
    """One shard of users."""

    traces: Traces
    users: pd.DataFrame  # user_id, group, status, and `last`: the user's last row in `traces`, if the status is ok
    intake: Intake


@contextmanager
def read_shards(bundle: Bundle, records: Records) -> Iterator[tuple[Path, list[Path]]]:
    """A working folder, and in it the shards of clean events. Both last until the block ends."""
    if records.scratch:
        records.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".scoring-", dir=records.scratch) as folder:
        work, settings = Path(folder).absolute(), bundle.settings
        snapshot = Snapshot("input", records.events, records.cells)
        reading = records.input or settings.input
        if reading.columns == settings.input.columns:  # what the training files showed, a small file may not
            shown = {
                key: getattr(reading, key) or getattr(settings.input, key) for key in ("date_order", "group_codes")
            }
            reading = reading.model_copy(update=shown)
        read_records([snapshot], work / "records", reading, settings.clean, known_cells=bundle.cells)
        yield work, parts(work / "records" / "events")


def recent(bundle: Bundle, shard: Path) -> Recent:
    """Discretize a shard of `read_shards` by the bundle's rules."""
    domain, settings = bundle.saved.domain, bundle.settings
    rejected = parquet(shard.parent.with_name("rejected") / shard.name)
    with connect(shard.parent) as db:
        open_trips(db, shard, settings.visitors.new_trip_after_days)
        visits = visits_sql(db, domain.clock, domain.points, settings.discretize.resolution_km)
        db.execute(f"CREATE TEMP TABLE steps AS FROM {steps_sql(visits)} ORDER BY trip_key, step")
        steps = db.sql("SELECT trip_key, step, location FROM steps").fetchnumpy()
        trips = db.sql('SELECT trip_key, user, "group" FROM trips ORDER BY trip_key').to_arrow_table()
        users = frame(
            db,
            f"""
            WITH latest AS (
                SELECT user, max(trip_key) AS trip_key, max(until) AS until, arg_max("group", trip_key) AS "group"
                FROM trips GROUP BY user
            )
            SELECT user_id, "group", trip_key, CASE WHEN seen = until THEN '{OK}' ELSE 'outside_area' END AS status
            FROM latest JOIN (SELECT DISTINCT user, user_id FROM {parquet(shard)}) USING (user)
            LEFT JOIN (SELECT trip_key, max(seen) AS seen FROM steps GROUP BY trip_key) USING (trip_key)
            UNION ALL
            SELECT user_id, min("group"), 0, coalesce(min(reason) FILTER (reason = 'unknown_cell'), min(reason))
            FROM {rejected} ANTI JOIN trips USING (user) WHERE user_id IS NOT NULL GROUP BY user_id
        """,
        )
        fates = db.sql(f"""
            SELECT 'placed', coalesce(sum(events), 0) AS n FROM steps
            UNION ALL SELECT 'outside_area', count(*) - (SELECT coalesce(sum(events), 0) FROM steps) FROM events
            UNION ALL SELECT reason, count(*) FROM {rejected} GROUP BY reason
        """).fetchall()
        places = db.sql("""SELECT location::VARCHAR, count(DISTINCT user) FROM steps JOIN trips USING (trip_key)
                           GROUP BY location""").fetchall()

    key, step, location = (np.asarray(steps[name]) for name in ("trip_key", "step", "location"))
    owner = np.searchsorted(trips["trip_key"].to_numpy(), key)
    user, group = trips["user"].to_numpy()[owner], codes(trips["group"], domain.groups)[owner]
    traces = Traces.from_rows(user, key, group, step, location, np.full(len(key), TEST))
    last = np.searchsorted(key, users.pop("trip_key").to_numpy(), side="right") - 1
    users["last"] = np.where(users["status"] == OK, last, -1)
    groups = Counter({str(group): int(count) for group, count in users["group"].value_counts().items()})
    return Recent(traces, users, Intake(Counter(dict(fates)), Counter(dict(places)), groups))

"""Raw records as a model sees them. No user is dropped: one who cannot be located has a status that says why."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.execution.shards import shard_files
from mobility_core.execution.sql import connect, frame, parquet
from mobility_core.records.reader import Snapshot, Source, read_records
from mobility_core.records.settings import Input
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake
from mobility_core.traces.split import TEST
from mobility_core.traces.steps import choose_steps, place, read_events, users_at
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import Within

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
        reading = reading.model_copy(update={"timezone": reading.timezone or settings.input.timezone})
        if reading.columns == settings.input.columns:  # what the training files showed, a small file may not
            shown = {
                key: getattr(reading, key) or getattr(settings.input, key) for key in ("date_order", "group_codes")
            }
            reading = reading.model_copy(update=shown)
        read_records([snapshot], work / "records", reading, settings.clean, known_cells=bundle.cells)
        yield work, shard_files(work / "records" / "events")


def recent(bundle: Bundle, shard: Path) -> Recent:
    """Discretize a shard of `read_shards` by the bundle's rules."""
    domain, settings = bundle.saved.domain, bundle.settings
    events, trips, positions = read_events(shard, settings.visitors.new_trip_after_days)
    placed = place(events, positions, domain.points, settings.discretize.resolution_km)
    steps = choose_steps(placed, domain.clock)
    user = trips["user"].to_numpy()[steps.trip]
    group = pd.Index(domain.groups, dtype=str).get_indexer(pd.Index(trips["group"]))[steps.trip]
    within = Within.compact(steps._asdict(), domain.size)
    traces = Traces.from_rows(user, steps.trip, group, steps.step, steps.location, np.full(len(user), TEST), within)

    located = np.zeros(len(trips), bool)
    located[placed.trip[placed.time == trips["until"].to_numpy()[placed.trip]]] = True
    trips["status"] = np.where(located, OK, "outside_area")
    trips["last"] = np.where(located, np.searchsorted(steps.trip, trips.index, side="right") - 1, -1)
    lost, fates = _rejected(shard, trips[["user"]])
    users = pd.concat([trips.drop_duplicates("user", keep="last")[lost.columns], lost], ignore_index=True)

    fates += Counter(placed=len(placed.time), outside_area=len(events.time) - len(placed.time))
    places = {str(at): count for at, count in enumerate(users_at(steps.location, user, domain.size).tolist()) if count}
    groups = {str(group): int(count) for group, count in users["group"].value_counts().items()}
    return Recent(traces, users, Intake(fates, Counter(places), Counter(groups)))


def _rejected(shard: Path, seen: pd.DataFrame) -> tuple[pd.DataFrame, Counter[str]]:
    """The users who have only rejected rows, and all the rejected rows by reason."""
    rejected = parquet(shard.parent.with_name("rejected") / shard.name)
    lost = f"""
        SELECT user_id, min("group") AS "group",
               coalesce(min(reason) FILTER (reason = 'unknown_cell'), min(reason)) AS status, -1 AS last
        FROM {rejected} ANTI JOIN seen USING (user) WHERE user_id IS NOT NULL GROUP BY user_id
    """
    with connect(shard.parent) as db:
        db.register("seen", seen)
        return frame(db, lost), Counter(
            dict(db.sql(f"SELECT reason, count(*) FROM {rejected} GROUP BY ALL").fetchall())
        )

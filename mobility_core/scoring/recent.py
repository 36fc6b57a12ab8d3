"""Raw records as a model sees them. No user is dropped: one who cannot be located has a status that says why."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND
from mobility_core.execution.sql import connect, frame, literal, parquet
from mobility_core.records.countries import groups_meant
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import PLACED, Intake, count_labels
from mobility_core.scoring.reading import CleanRecords
from mobility_core.scoring.status import EXCLUDED_GROUP, NOT_SEEN_LATELY, OK, OUTSIDE_AREA, UNKNOWN_CELL
from mobility_core.traces.domain import Domain
from mobility_core.traces.events import LocatedEvents, locate, read_events, users_at
from mobility_core.traces.split import TEST
from mobility_core.traces.steps import Steps, choose_steps
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import Within
from mobility_core.units import MICROSECONDS_PER_DAY

MAX_SILENCE = MICROSECONDS_PER_DAY  # before the moment. A user who has been silent for longer gets no answer


@dataclass(frozen=True)
class Recent:
    """One shard of users."""

    traces: Traces
    users: pd.DataFrame  # user, user_id, group, status, last_time, and if the status is OK, `last`: a row of `traces`
    intake: Intake


class _RejectedRows(NamedTuple):
    users: pd.DataFrame  # those who have only rejected rows, with the columns of `Recent.users`
    rows_by_reason: Counter[str]


def recent(bundle: Bundle, clean: CleanRecords, shard: Path) -> Recent:
    """Discretize one of the clean shards by the bundle's rules."""
    domain = bundle.saved.domain
    interval = Interval(stop=clean.moment.end(domain.clock)) if clean.moment else ALL_TIME
    raw = read_events(shard, bundle.settings.visitors.new_trip_after_days, interval)
    located = locate(raw.events, raw.positions, domain.points, within_km=bundle.settings.discretize.resolution_km)
    steps = choose_steps(located, domain.clock)

    rejected = _read_rejected(shard, interval, users_with_events=raw.trips[["user"]])
    users = pd.concat([_users_with_events(raw.trips, located, steps), rejected.users], ignore_index=True)
    users["status"] = _status_as_of(users, clean)

    clean_events = Counter({PLACED: len(located.time), OUTSIDE_AREA: len(raw.events.time) - len(located.time)})
    intake = Intake(
        events=rejected.rows_by_reason + clean_events,
        users_by_location=_users_by_location(raw.trips, steps, domain),
        users_by_group=count_labels(users["group"]),
    )
    return Recent(traces=_traces(raw.trips, steps, domain), users=users, intake=intake)


def _status_as_of(users: pd.DataFrame, clean: CleanRecords) -> "pd.Series[str]":
    """A long silence, and then an excluded group, come before any other status."""
    status = users["status"]
    if clean.moment:
        status = status.mask(users["last_time"] < clean.moment.time - MAX_SILENCE, NOT_SEEN_LATELY)
    excluded_groups = groups_meant(clean.exclude_groups, users["group"].dropna().unique(), clean.input.group_codes)
    return status.mask(users["group"].isin(excluded_groups), EXCLUDED_GROUP)


def _traces(trips: pd.DataFrame, steps: Steps, domain: Domain) -> Traces:
    """The steps as traces. A group that the model does not know becomes NOWHERE."""
    group_of_trip = pd.Index(domain.groups, dtype=str).get_indexer(pd.Index(trips["group"]))
    return Traces.from_rows(
        user=trips["user"].to_numpy()[steps.trip],
        trip=steps.trip,
        group=group_of_trip[steps.trip],
        step=steps.step,
        location=steps.location,
        split=np.full(len(steps.step), TEST),
        within=Within.compact(steps._asdict(), domain.size),
    )


def _users_with_events(trips: pd.DataFrame, located: LocatedEvents, steps: Steps) -> pd.DataFrame:
    """The rows of `Recent.users` for users with clean events. The status is OK if the last event has a location."""
    is_at_end_of_trip = located.time == trips["until"].to_numpy()[located.trip]
    ends_at_a_location = np.zeros(len(trips), bool)
    ends_at_a_location[located.trip[is_at_end_of_trip]] = True
    last_step_row = np.searchsorted(steps.trip, trips.index, side="right") - 1
    trips = trips.assign(
        status=np.where(ends_at_a_location, OK, OUTSIDE_AREA),
        last=np.where(ends_at_a_location, last_step_row, NOT_FOUND),
    )
    latest_trips = trips.drop_duplicates("user", keep="last")
    return latest_trips[["user", "user_id", "group", "status", "last"]].assign(last_time=latest_trips["until"])


def _users_by_location(trips: pd.DataFrame, steps: Steps, domain: Domain) -> Counter[str]:
    """The distinct users at each location that has any. The keys are text, as in a bundle's JSON."""
    user = trips["user"].to_numpy()[steps.trip]
    counts = users_at(steps.location, user, domain.size).tolist()
    return Counter({str(location): count for location, count in enumerate(counts) if count > 0})


def _read_rejected(shard: Path, interval: Interval, users_with_events: pd.DataFrame) -> _RejectedRows:
    """Of a user's several reasons, an unknown cell is given first, because a newer cell table can mend that."""
    file = shard.parent.with_name("rejected") / shard.name
    rejected = f"(FROM {parquet(file)} WHERE time IS NULL OR epoch_us(time) < {interval.stop})"
    users_query = f"""
        SELECT user, user_id, min("group") AS "group",
               coalesce(min(reason) FILTER (reason = {literal(UNKNOWN_CELL)}), min(reason)) AS status,
               {NOT_FOUND} AS last, max(epoch_us(time))::DOUBLE AS last_time
        FROM {rejected} ANTI JOIN users_with_events USING (user)
        WHERE user_id IS NOT NULL
        GROUP BY user, user_id
    """
    with connect(shard.parent) as db:
        db.register("users_with_events", users_with_events)
        users = frame(db, users_query)
        rows_by_reason = dict(db.sql(f"SELECT reason, count(*) FROM {rejected} GROUP BY reason").fetchall())
    return _RejectedRows(users=users, rows_by_reason=Counter(rows_by_reason))

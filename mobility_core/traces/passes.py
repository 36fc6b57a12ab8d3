"""What each of the four passes of `discretize` does to one shard.

A pass may run on another machine. It leaves its long tables in the folder `work`, and returns only counts.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Bools, Floats, Ints, run_starts
from mobility_core.execution.sql import connect
from mobility_core.places.locations import count_positions
from mobility_core.records.countries import groups_meant
from mobility_core.settings import Settings
from mobility_core.traces.clock import Clock
from mobility_core.traces.cuts import early_columns
from mobility_core.traces.dataset import SEQUENCES, WITHIN_STEPS
from mobility_core.traces.early import EARLY_COLUMNS
from mobility_core.traces.events import Events, LocatedEvents, locate, read_events, use_of_positions, users_at
from mobility_core.traces.funnel import Remaining, RemainingByRule
from mobility_core.traces.parties import first_sightings, parties
from mobility_core.traces.scratch import ShardScratch
from mobility_core.traces.settings import Visitors
from mobility_core.traces.split import SPLITS, Splitter, training_checksum
from mobility_core.traces.steps import Steps, choose_steps
from mobility_core.traces.traces import NOWHERE, Traces
from mobility_core.traces.within import WITHIN_COLUMNS
from mobility_core.units import MICROSECONDS_PER_DAY


class SelectedTrips(NamedTuple):
    """What the first pass found in a shard."""

    remaining: RemainingByRule
    position_counts: pd.DataFrame  # from `count_positions`
    groups: list[str]  # those of all the trips, kept or not
    latest_time: int | None  # microseconds since 1970, or None if no event is left


def select_trips(work: Path, settings: Settings, shard: Path) -> SelectedTrips:
    """The first pass: keep the short trips of visitors, and count their events at each position."""
    visitors = settings.visitors
    raw = read_events(shard, visitors.new_trip_after_days)
    trips = raw.trips
    max_stay = np.inf if visitors.max_stay_days is None else visitors.max_stay_days * MICROSECONDS_PER_DAY
    groups = trips["group"].dropna().unique().tolist()
    excluded_groups = groups_meant(visitors.exclude_groups, groups, settings.input.group_codes)
    is_wanted_group = ~trips["group"].isin(excluded_groups)
    is_short = trips["until"] - trips["since"] <= max_stay
    is_kept = is_wanted_group & is_short
    remaining = {
        "input": _remaining_in_trips(trips),
        "visitors.exclude_groups": _remaining_in_trips(trips[is_wanted_group]),
        "visitors.max_stay_days": _remaining_in_trips(trips[is_kept]),
    }
    events = raw.events.where(is_kept.to_numpy()[raw.events.trip])

    scratch = ShardScratch(work, shard)
    scratch.save_frame("trips", trips[["user", "trip", "group"]])
    scratch.save_frame("first_sightings", first_sightings(raw, settings.discretize.resolution_km))
    scratch.save_frame("positions", raw.positions)
    scratch.save_columns("events", events._asdict())

    positions = use_of_positions(raw._replace(events=events))
    with connect(work) as db:
        position_counts = count_positions(db, positions, settings.discretize.resolution_km)
    latest_time = int(events.time.max()) if len(events.time) else None
    return SelectedTrips(remaining=remaining, position_counts=position_counts, groups=groups, latest_time=latest_time)


class CentreCounts(NamedTuple):
    """What the second pass found in a shard. A centre becomes a location if it has enough events and users."""

    events: Ints  # (centres,)
    users: Ints  # (centres,)


def locate_events(work: Path, centres: Floats, within_km: float | None, shard: Path) -> CentreCounts:
    """The second pass: put each event at the nearest of (centres, 3) points, and count what each centre gets.

    With `within_km`, an event that is farther from every centre is dropped.
    """
    scratch = ShardScratch(work, shard)
    events = Events(**scratch.load_columns("events", Events._fields))
    located = locate(events, scratch.load_frame("positions"), centres, within_km)
    has_dropped_some = len(located.time) < len(events.time)  # or else `trip` and `time` are the very files, mapped
    scratch.save_columns("events", located._asdict() if has_dropped_some else {"location": located.location})
    user_of_trip = scratch.load_frame("trips")["user"].to_numpy()
    return CentreCounts(
        events=np.bincount(located.location, minlength=len(centres)),
        users=users_at(located.location, user_of_trip[located.trip], len(centres)),
    )


class ChosenSteps(NamedTuple):
    """What the third pass found in a shard."""

    remaining: RemainingByRule
    users_by_step: "pd.Series[int]"
    parties: Ints  # the distinct ones


def make_steps(work: Path, visitors: Visitors, clock: Clock, centres: pd.DataFrame, shard: Path) -> ChosenSteps:
    """The third pass: drop the events at rare centres, give each step one location, and drop trips that never move.

    `centres` has the columns `has_enough_events` and `is_location`.
    """
    scratch = ShardScratch(work, shard)
    events = LocatedEvents(**scratch.load_columns("events", LocatedEvents._fields))
    user_of_trip = scratch.load_frame("trips")["user"].to_numpy()
    has_enough_events = centres["has_enough_events"].to_numpy()
    is_location = centres["is_location"].to_numpy()
    remaining = {}

    events = events.where(has_enough_events[events.location])
    remaining["discretize.min_events"] = Remaining(_count_users(user_of_trip, events.trip), len(events.trip))
    events = events.where(is_location[events.location])
    remaining["discretize.min_users"] = Remaining(_count_users(user_of_trip, events.trip), len(events.trip))

    location_of_centre = is_location.cumsum(dtype=np.int32) - 1  # the centres that are left, numbered from 0
    events = events._replace(location=location_of_centre[events.location])
    steps = choose_steps(events, clock)
    early = early_columns(events, steps, user_of_trip, clock)
    if visitors.drop_stationary:
        moves = _trip_moves(steps)
        steps = steps.where(moves)
        early = {name: column[moves] for name, column in early.items()}
    remaining["visitors.drop_stationary"] = Remaining(_count_users(user_of_trip, steps.trip), int(steps.events.sum()))

    party = parties(scratch.load_frame("first_sightings"), clock)[steps.trip]
    scratch.save_columns("steps", steps._asdict() | early | {"party": party})
    return ChosenSteps(
        remaining=remaining, users_by_step=pd.Series(steps.step).value_counts(), parties=pd.unique(party)
    )


class WrittenSequences(NamedTuple):
    """What the fourth pass found in a shard."""

    remaining: RemainingByRule
    examples_by_split: dict[str, int]
    users_by_group: "pd.Series[int]"
    training_checksum: int


def write_sequences(
    work: Path, out: Path, clock: Clock, splitter: Splitter, window: int, shard: Path
) -> WrittenSequences:
    """The fourth pass: assign each step to a split, write the shard's two files in `out`, and count the examples."""
    scratch = ShardScratch(work, shard)
    steps = Steps(**scratch.load_columns("steps", Steps._fields))
    trips = scratch.load_frame("trips")
    user_of_trip = trips["user"].to_numpy()
    user = user_of_trip[steps.trip]
    trip_of_user = trips["trip"].to_numpy()[steps.trip]
    party = scratch.load_columns("steps", ["party"])["party"]
    split = splitter(user, party, steps.step)

    sequences = {
        "user": user,
        "trip": trip_of_user,
        "time": clock.start(steps.step),
        "location": steps.location,
        "group": pa.array(trips["group"], pa.string()).dictionary_encode().take(steps.trip),
        "split": pa.DictionaryArray.from_arrays(split, SPLITS),
        "party": party,
    }
    _write_parquet(sequences, out / SEQUENCES / shard.name)
    _write_parquet(scratch.load_columns("steps", WITHIN_COLUMNS + EARLY_COLUMNS), out / WITHIN_STEPS / shard.name)

    no_group = np.full(len(user), NOWHERE, np.int8)  # groups play no part in finding examples
    traces = Traces.from_rows(
        user=user, trip=trip_of_user, group=no_group, step=steps.step, location=steps.location, split=split
    )
    examples = {name: traces.examples(window, code) for code, name in enumerate(SPLITS)}
    is_used = _is_in_an_example(np.concatenate(list(examples.values())), window, len(traces))
    used = Remaining(_count_users(user_of_trip, steps.trip[is_used]), int(steps.events[is_used].sum()))
    written_trips = trips.iloc[steps.trip[run_starts(steps.trip)]]
    return WrittenSequences(
        remaining={"window": used},
        examples_by_split={name: len(last_rows) for name, last_rows in examples.items()},
        users_by_group=written_trips.groupby("group")["user"].nunique(),
        training_checksum=training_checksum(traces),
    )


def _remaining_in_trips(trips: pd.DataFrame) -> Remaining:
    return Remaining(users=trips["user"].nunique(), events=int(trips["events"].sum()))


def _count_users(user_of_trip: Ints, trip: Ints) -> int:
    """How many users some rows belong to, from the rising `trip` of each row."""
    distinct_trips = trip[run_starts(trip)]
    return len(run_starts(user_of_trip[distinct_trips]))


def _trip_moves(steps: Steps) -> Bools:
    """(steps,) whether each step's trip has steps at more than one location."""
    arrivals = run_starts(steps.trip, steps.location)
    arrivals_by_trip = np.bincount(steps.trip[arrivals])
    return arrivals_by_trip[steps.trip] > 1


def _is_in_an_example(last_rows: Ints, window: int, row_count: int) -> Bools:
    """(row_count,) whether each row is in one of the windows that end at `last_rows`, or is the answer after one."""
    is_used = np.zeros(row_count, bool)
    is_used[last_rows + 1] = True
    for rows_back in range(window):
        is_used[last_rows - rows_back] = True
    return is_used


def _write_parquet(columns: Mapping[str, Any], file: Path) -> None:
    with file.open("wb") as sink:
        pq.write_table(pa.table(columns), sink, store_schema=False, write_statistics=False)

"""A shard of clean events, cut into trips and put at locations. Training and scoring both go through here.

A shard is sorted by user and time, so a trip is a run of rows, and each rule is a pass over arrays.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import NOT_FOUND, Bools, Distinct, Floats, Ints, distinct, hash_integers, run_starts
from mobility_core.places import geometry
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.units import MICROSECONDS_PER_DAY


class Events(NamedTuple):
    """Events at the positions where they were recorded."""

    trip: Ints  # (events,) a row of the shard's trips, rising
    time: Ints  # (events,) microseconds since 1970, rising within a trip
    position: Ints  # (events,) a row of the shard's positions

    def where(self, keep: Bools) -> "Events":
        if keep.all():
            return self
        return Events(trip=self.trip[keep], time=self.time[keep], position=self.position[keep])


class LocatedEvents(NamedTuple):
    """Events with a location in place of their position."""

    trip: Ints
    time: Ints
    location: Ints

    def where(self, keep: Bools) -> "LocatedEvents":
        if keep.all():
            return self
        return LocatedEvents(trip=self.trip[keep], time=self.time[keep], location=self.location[keep])


class EventShard(NamedTuple):
    """A shard's events, and the two tables that they point into."""

    events: Events
    trips: pd.DataFrame  # user, user_id, trip (from 0 for each user), group, since, until, events
    positions: pd.DataFrame  # lat, lon, is_fix


def read_events(shard: Path, new_trip_after_days: float, interval: Interval = ALL_TIME) -> EventShard:
    """Read a shard of clean events. A silence of more than `new_trip_after_days` ends a user's trip."""
    table = pq.ParquetFile(shard, read_dictionary=["user_id", "group"]).read()
    if interval != ALL_TIME:
        is_wanted = interval.holds(table["time"].cast(pa.int64()).to_numpy())
        table = table if is_wanted.all() else table.filter(is_wanted)
    return cut_into_trips(table, new_trip_after_days)


def cut_into_trips(table: pa.Table, new_trip_after_days: float) -> EventShard:
    """As `read_events`, for a shard that is in memory."""
    user = table["user"].to_numpy()
    time = table["time"].to_numpy().astype("datetime64[us]", copy=False).view(np.int64)

    starts_trip = _starts_trip(user, time, new_trip_after_days)
    trip = np.cumsum(starts_trip, dtype=np.int32) - 1

    first_rows = np.flatnonzero(starts_trip)
    lengths = np.diff(first_rows, append=len(user))
    last_rows = first_rows + lengths - 1
    trips = pd.DataFrame({"user": user[first_rows], "since": time[first_rows], "until": time[last_rows]})
    trips["user_id"] = table["user_id"].take(first_rows).cast("string").to_pandas()
    trips["group"] = _first_label_by_trip(table["group"], trip)
    trips["trip"] = trips.groupby("user").cumcount().astype(np.int32)
    trips["events"] = lengths

    lat = table["lat"].to_numpy()
    lon = table["lon"].to_numpy()
    is_fix = table["is_fix"].to_numpy()
    found = _distinct_positions(lat, lon, is_fix)
    positions = pd.DataFrame({"lat": lat[found.first], "lon": lon[found.first], "is_fix": is_fix[found.first]})
    events = Events(trip=trip, time=time, position=found.inverse.astype(np.int32))
    return EventShard(events=events, trips=trips, positions=positions)


def locate(events: Events, positions: pd.DataFrame, locations: Floats, within_km: float | None = None) -> LocatedEvents:
    """Put each event at the nearest of (locations, 3) points. Events with none within `within_km` are left out."""
    points = geometry.points(positions["lat"].to_numpy(), positions["lon"].to_numpy())
    location_of_position = geometry.nearest(locations, points, within_km).astype(np.int32)
    located = LocatedEvents(trip=events.trip, time=events.time, location=location_of_position[events.position])
    return located.where(located.location != NOT_FOUND)


def use_of_positions(shard: EventShard) -> pd.DataFrame:
    """The shard's positions, with the `events` and the distinct `users` at each."""
    events = shard.events
    size = len(shard.positions)
    user = shard.trips["user"].to_numpy()[events.trip]
    return shard.positions.assign(
        events=np.bincount(events.position, minlength=size), users=users_at(events.position, user, size)
    )


def users_at(location: Ints, user: Ints, location_count: int) -> Ints:
    """(location_count,) the distinct users at each location, from rows in which a user's are adjacent."""
    arrivals = run_starts(user, location)  # the other rows repeat the row before them
    is_new_user = np.diff(user[arrivals], prepend=user[:1]) != 0
    user_number = np.cumsum(is_new_user)
    # A user and a location make one integer, since sorting values is several times faster than `np.lexsort`.
    visits = np.sort(user_number * location_count + location[arrivals])
    distinct_visits = visits[run_starts(visits)]
    return np.bincount(distinct_visits % location_count, minlength=location_count)


def _starts_trip(user: Ints, time: Ints, new_trip_after_days: float) -> Bools:
    """(events,) whether each event is a user's first, or their first after a long silence."""
    is_new_user = user[1:] != user[:-1]
    follows_long_silence = np.diff(time) > new_trip_after_days * MICROSECONDS_PER_DAY
    starts_trip = np.ones(len(user), bool)
    starts_trip[1:] = is_new_user | follows_long_silence
    return starts_trip


def _first_label_by_trip(labels: pa.ChunkedArray, trip: Ints) -> "pd.Series[str]":
    """Each trip's first label, indexed by trip. A trip whose events have no label is left out."""
    labelled_rows = np.flatnonzero(labels.is_valid().to_numpy())
    first_rows = labelled_rows[run_starts(trip[labelled_rows])]
    first_labels: pd.Series[str] = labels.take(first_rows).cast("string").to_pandas()
    return first_labels.set_axis(trip[first_rows])


def _distinct_positions(lat: Floats, lon: Floats, is_fix: Bools) -> Distinct:
    """Tell positions apart by one 64-bit key, which is much faster than grouping by three columns.

    The key is a hash of the latitude's bits, mixed with the longitude's bits, and inverted for a GPS fix.
    """
    key = hash_integers(lat.view(np.uint64)) ^ lon.view(np.uint64)
    np.invert(key, out=key, where=is_fix)
    return distinct(key)

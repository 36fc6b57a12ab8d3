"""From a shard of events to one location a step. Training and scoring both go through here.

A shard is sorted by user and time, so trips and steps are runs of rows, and each rule is a pass over arrays.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from mobility_core.arrays import Bools, Floats, Ints, distinct, hash_integers, run_starts
from mobility_core.places import geometry
from mobility_core.traces.clock import Clock

DAY_US = 86_400_000_000


class Events(NamedTuple):
    trip: Ints  # (events,) a row of the shard's trips, rising
    time: Ints  # (events,) microseconds since 1970, rising within a trip
    place: Ints  # (events,) a row of the shard's positions, or once they are placed, a location

    def where(self, keep: Bools) -> "Events":
        return self if keep.all() else Events(*(column[keep] for column in self))


class Steps(NamedTuple):
    trip: Ints  # (steps,)
    step: Ints
    location: Ints
    last_location: Ints  # of its last event
    location_before: Ints  # of its last event elsewhere than that; or the same, if it has none
    arrival_percent: Ints  # of the step had passed at the first event after that one, or at its first
    last_percent: Ints  # and at its last event
    events: Ints  # at all the step's locations


def read_events(shard: Path, new_trip_after_days: float) -> tuple[Events, pd.DataFrame, pd.DataFrame]:
    """The events, the trips and the distinct positions.

    Trips are `user, user_id, trip, group, since, until, events`, where the group is the trip's first label.
    Positions are `lat, lon, is_fix`.
    """
    table = pq.ParquetFile(shard, read_dictionary=["user_id", "group"]).read()
    user, time, lat, lon, is_fix = (table[name].to_numpy() for name in ("user", "time", "lat", "lon", "is_fix"))
    time = time.astype("M8[us]", copy=False).view(np.int64)
    opens = np.ones(len(user), bool)
    opens[1:] = (user[1:] != user[:-1]) | (np.diff(time) > new_trip_after_days * DAY_US)
    first, trip = np.flatnonzero(opens), np.cumsum(opens, dtype=np.int32) - 1
    lengths = np.diff(first, append=len(user))

    labelled = np.flatnonzero(table["group"].is_valid().to_numpy())
    labelled = labelled[run_starts(trip[labelled])]
    trips = pd.DataFrame({"user": user[first], "since": time[first], "until": time[first + lengths - 1]})
    trips["user_id"] = table["user_id"].take(first).cast("string").to_pandas()
    trips["group"] = table["group"].take(labelled).cast("string").to_pandas().set_axis(trip[labelled])
    trips["trip"], trips["events"] = trips.groupby("user").cumcount().astype(np.int32), lengths

    seen_first, position = distinct(hash_integers(lat.view(np.uint64)) ^ (lon.view(np.uint64) * np.uint64(2) + is_fix))
    positions = pd.DataFrame({"lat": lat[seen_first], "lon": lon[seen_first], "is_fix": is_fix[seen_first]})
    return Events(trip, time, position.astype(np.int32)), trips, positions


def place(events: Events, positions: pd.DataFrame, locations: Floats, within_km: float | None = None) -> Events:
    """Each event at its nearest location. Those beyond `within_km` are left out."""
    points = geometry.points(positions["lat"].to_numpy(), positions["lon"].to_numpy())
    location = geometry.nearest(locations, points, within_km).astype(np.int32)[events.place]
    return events._replace(place=location).where(location >= 0)


def users_at(location: Ints, user: Ints, locations: int) -> Ints:
    """(locations,) the distinct users at each, from rows in which a user's are adjacent."""
    moved = run_starts(user, location)
    person = np.cumsum(np.diff(user[moved], prepend=user[:1]) != 0)
    visits = np.sort(person * locations + location[moved])
    return np.bincount(visits[run_starts(visits)] % locations, minlength=locations)


def choose_steps(events: Events, clock: Clock) -> Steps:
    """Each step's location: the one with most events, then the one seen last, then the one made first."""
    step = clock.step(events.time)
    first = run_starts(events.trip, step)
    counts, location = np.diff(first, append=len(step)), events.place[first]
    owner = np.repeat(np.arange(len(first)), counts)

    contested = np.zeros(len(first), bool)
    contested[owner[events.place != location[owner]]] = True
    rows = np.flatnonzero(contested[owner])
    rows = rows[np.argsort(owner[rows] << 24 | events.place[rows], kind="stable")]
    starts = run_starts(owner[rows], events.place[rows])
    votes = np.diff(starts, append=len(rows))
    rivals = rows[starts + votes - 1]  # the last event at each location of a contested step, in order of location
    rivals = rivals[_leads(votes, owner[rivals])]
    rivals = rivals[_leads(events.time[rivals], owner[rivals])]
    location[contested] = events.place[rivals[run_starts(owner[rivals])]]
    last = first + counts - 1
    stays = run_starts(owner, events.place)
    arrival = stays[np.searchsorted(stays, last, side="right") - 1]
    ends = [events.place[last], events.place[np.maximum(arrival - 1, first)]]
    ends += [clock.percent(events.time[rows]) for rows in (arrival, last)]
    return Steps._make([events.trip[first], step[first], location, *ends, counts.astype(np.int32)])


def _leads(merit: Ints, owner: Ints) -> Bools:
    """Whether each value is the highest of its owner's run."""
    starts = run_starts(owner)
    leads: Bools = merit == np.repeat(np.maximum.reduceat(merit, starts), np.diff(starts, append=len(owner)))
    return leads

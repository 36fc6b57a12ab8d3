"""A shard's events, cut into the stays that are counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Ints, run_starts
from mobility_core.records import times
from mobility_core.records.countries import groups_meant
from mobility_core.records.settings import Input
from mobility_core.traces.events import cut_into_trips
from mobility_core.traces.settings import Visitors
from mobility_core.units import HOURS_PER_DAY

UNKNOWN_GROUP = "(unknown)"


@dataclass(frozen=True, eq=False)
class Stays:
    """A stay is a device's events up to a long silence. Events are in order of stay and time."""

    stay: Ints  # (events,) rising
    time: Ints  # (events,) microseconds since 1970, in UTC
    local_time: Ints  # (events,) the same on the wall clock
    position: Ints  # (events,) a row of `positions`
    positions: pd.DataFrame  # lat, lon
    device: Ints  # (stays,) numbered from 0 within the shard
    group: Ints  # (stays,) an index into `groups`
    groups: list[str]
    too_long: pd.DataFrame  # `since, until` of the stays that are left out as residents' or machines'
    events_by_date: "pd.Series[int]"  # those of the groups that are not excluded, in stays of any length

    @classmethod
    def of(cls, clean_events: pa.Table, input: Input, visitors: Visitors, absence_hours: float) -> Self:
        shard = cut_into_trips(clean_events, absence_hours / HOURS_PER_DAY)
        trips = shard.trips
        excluded_groups = groups_meant(visitors.exclude_groups, trips["group"].dropna().unique(), input.group_codes)
        is_wanted = ~trips["group"].isin(excluded_groups).to_numpy()
        is_short = (trips["until"] - trips["since"]).to_numpy() <= (visitors.max_stay_days or np.inf) * times.DAY
        is_counted = is_wanted & is_short

        local_time = times.to_local(shard.events.time, input.zone)
        is_counted_event = is_counted[shard.events.trip]
        events = shard.events.where(is_counted_event)
        stay_of_trip = np.cumsum(is_counted, dtype=np.int32) - 1
        device, _ = pd.factorize(trips.loc[is_counted, "user"])
        group, groups = pd.factorize(trips.loc[is_counted, "group"].fillna(UNKNOWN_GROUP))
        return cls(
            stay=stay_of_trip[events.trip],
            time=events.time,
            local_time=local_time[is_counted_event],
            position=events.position,
            positions=shard.positions,
            device=device,
            group=group,
            groups=groups.tolist(),
            too_long=trips.loc[is_wanted & ~is_short, ["since", "until"]],
            events_by_date=pd.Series(local_time[is_wanted[shard.events.trip]] // times.DAY).value_counts(),
        )

    def __len__(self) -> int:
        return len(self.device)

    @cached_property
    def date(self) -> Ints:
        """(events,)"""
        return (self.local_time // times.DAY).astype(np.int32)

    @cached_property
    def first_event(self) -> Ints:
        """(stays,)"""
        return run_starts(self.stay)

    @cached_property
    def last_event(self) -> Ints:
        """(stays,)"""
        next_first_event: Ints = np.append(self.first_event, len(self.stay))[1:]
        return next_first_event - 1

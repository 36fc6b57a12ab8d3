"""Parties: users whose first event is at the same antenna, or in the same square of GPS fixes, in the same step.

People who travel together leave nearly the same records, so they must fall on one side of a split.
"""

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, hash_rows
from mobility_core.places.locations import pooled_position_keys
from mobility_core.traces.clock import Clock
from mobility_core.traces.events import EventShard


def first_sightings(shard: EventShard, resolution_km: float) -> pd.DataFrame:
    """For each trip, the `first_time` and the `first_position` of its user, over all their trips."""
    trips = shard.trips
    first_event_of_trip = (trips["events"].cumsum() - trips["events"]).to_numpy()
    first_trip_of_user = np.arange(len(trips)) - trips["trip"].to_numpy()
    first_event = first_event_of_trip[first_trip_of_user]
    positions = shard.positions.iloc[shard.events.position[first_event]]
    return pd.DataFrame(
        {
            "first_time": shard.events.time[first_event],
            "first_position": pooled_position_keys(positions, resolution_km),
        }
    )


def parties(sightings: pd.DataFrame, clock: Clock) -> Ints:
    """The party of each row of `first_sightings`. It follows from that row alone, whatever else the data holds."""
    first_step = clock.step(sightings["first_time"].to_numpy())
    position_and_step = np.column_stack([sightings["first_position"].to_numpy(), first_step])
    return hash_rows(position_and_step).view(np.int64)

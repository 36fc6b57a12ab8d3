"""Small worlds for tests, in which the right answers can be worked out on paper."""

import numpy as np
import pandas as pd

from mobility_core.places.geometry import KM_PER_DEGREE
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Traces

START = pd.Timestamp("2024-01-10", tz="UTC")
KEEP_ALL = {"discretize": {"min_events": 0, "min_users": 0}, "clean": {"max_speed_kmh": None}}
QUICK = {"max_epochs": 1, "units": 8, "embedding": 8}


def north(km):
    """The latitude this far north of 45 degrees."""
    return 45 + km / KM_PER_DEGREE


def line(size, window=2):
    """Locations 10 km apart along a meridian."""
    return Domain(north(10.0 * np.arange(size)), np.full(size, 10.0), ("DE", "NL"), Clock("UTC", 60, 0), window)


def traces(trips, splits=None, users=None):
    """A trip is a list of locations, one a step, with None for a gap."""
    rows = [
        (users[trip] if users else trip, trip, trip % 2, 1000 + step, location, splits[trip] if splits else TRAIN)
        for trip, path in enumerate(trips)
        for step, location in enumerate(path)
        if location is not None
    ]
    return Traces.from_rows(*np.array(rows, np.int64).reshape(-1, 6).T)


def events(*rows):
    """From (user, hours after START, km north) and perhaps a group."""
    table = pd.DataFrame([(*row, None)[:4] for row in rows], columns=["user_id", "hours", "km", "nationality"])
    times = START + pd.to_timedelta((table.pop("hours") * 3600).round(), unit="s")
    return table.assign(timestamp=times, lat=north(table.pop("km")), lon=10.0).astype({"nationality": "str"})


def walkers(users, steps=8, places=5, seed=0, prefix="u"):
    """Events of users who go round a ring of places 10 km apart, one place an hour."""
    first = np.random.default_rng(seed).integers(places, size=users)
    return events(
        *(
            (f"{prefix}{user}", step + 0.5, 10 * ((first[user] + step) % places), ("NL", "DE")[user % 2])
            for user in range(users)
            for step in range(steps)
        )
    )

"""The usual way: one vectorised pandas script that reads a CSV file and applies the six rules, with their defaults.

Run: python rival_discretize.py EVENTS CELLS OUT
"""

import sys

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

RADIUS_KM, HOUR = 6371.0088, pd.Timedelta(hours=1)


def on_sphere(table: pd.DataFrame) -> np.ndarray:
    lat, lon = np.radians(table["lat"]), np.radians(table["lon"])
    return RADIUS_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def read(events_file: str, cells_file: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.Index]:
    """Distinct events at known cells in order of user and time, the cells, and the users' ids."""
    events, cells = pd.read_csv(events_file, engine="pyarrow"), pd.read_csv(cells_file)
    user, ids = pd.factorize(events["user_id"])
    cell = pd.Index(cells["cell_id"]).get_indexer(events["cell_id"])
    time, group = events["timestamp"].dt.tz_localize(None), events["nationality"].astype("category")
    events = pd.DataFrame({"user": user, "time": time, "cell": cell, "group": group})[cell >= 0]
    return events.drop_duplicates(["user", "time", "cell"]).sort_values(["user", "time"]), cells, ids


def majority(events: pd.DataFrame, owner: str) -> pd.DataFrame:
    """The location of each hour."""
    visits = events.assign(step=events["time"].dt.floor("h")).groupby([owner, "step", "location"], sort=False)
    visits = visits.agg(events=("time", "size"), seen=("time", "max")).reset_index()
    visits = visits.sort_values([owner, "step", "events", "seen", "location"], ascending=[True] * 4 + [False])
    return visits.drop_duplicates([owner, "step"], keep="last")[[owner, "step", "location"]]


def main(events_file: str, cells_file: str, out: str) -> None:
    events, cells, _ = read(events_file, cells_file)
    events["trip"] = ((events["user"].diff() != 0) | (events["time"].diff() > 7 * 24 * HOUR)).cumsum()
    times = events.groupby("trip")["time"]
    events = events[times.transform("max") - times.transform("min") <= 14 * 24 * HOUR]

    cells["events"] = np.bincount(events["cell"], minlength=len(cells))
    positions = cells[cells["events"] > 0].groupby(["lat", "lon"], as_index=False)["events"].sum()
    points = on_sphere(positions.sort_values(["events", "lat", "lon"], ascending=[False, True, True]))
    near, covered, chosen = KDTree(points).query_ball_point(points, 2.0), np.zeros(len(points), bool), []
    for index in range(len(points)):
        if not covered[index]:
            chosen.append(index)
            covered[near[index]] = True
    events["location"] = KDTree(points[chosen]).query(on_sphere(cells))[1][events["cell"]]

    use = events.groupby("location")["user"].agg(["size", "nunique"])
    kept = use.index[(use["size"] >= 30) & (use["nunique"] >= 5)]
    steps = majority(events[events["location"].isin(kept)], "trip")
    places = steps.groupby("trip")["location"]
    steps = steps[places.transform("min") != places.transform("max")]
    trips = events.groupby("trip")[["user", "group"]].first()
    steps.assign(location=kept.get_indexer(steps["location"])).join(trips, on="trip").to_parquet(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])

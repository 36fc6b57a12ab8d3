"""The usual way: one vectorised pandas script for the daily visitors, nights and same-day visits of each location.

It has the product's definitions and defaults, and does not look for impossible speeds.

Run: python rival_statistics.py EVENTS CELLS LOCATIONS OUT
"""

import sys

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

RADIUS_KM = 6371.0088
HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)
EVERYWHERE = -2


def on_sphere(table: pd.DataFrame) -> np.ndarray:
    lat = np.radians(table["lat"])
    lon = np.radians(table["lon"])
    return RADIUS_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def read_stays(folder: str, cells: pd.DataFrame) -> pd.DataFrame:
    """`user, time` (local), `cell, stay` of the stays of up to 14 days, in order."""
    raw = pd.read_parquet(folder, columns=["user_id", "timestamp", "cell_id"], read_dictionary=["user_id", "cell_id"])
    cell = pd.Index(cells["cell_id"]).get_indexer(raw["cell_id"].cat.categories)[raw["cell_id"].cat.codes]
    events = pd.DataFrame({"user": raw["user_id"].cat.codes, "time": raw["timestamp"], "cell": cell.astype("int32")})
    del raw
    events = events[events["cell"] >= 0]
    events = events.iloc[np.lexsort((events["time"].values, events["user"]))].reset_index(drop=True)
    events["stay"] = ((events["user"].diff() != 0) | (events["time"].diff() > 48 * HOUR)).cumsum().astype("int32")
    times = events.groupby("stay")["time"]
    events = events[times.transform("max") - times.transform("min") <= 14 * DAY].reset_index(drop=True)
    events["time"] = events["time"].dt.tz_convert("Europe/Rome").dt.tz_localize(None)
    return events


def find_nights(events: pd.DataFrame, points: np.ndarray) -> pd.DataFrame:
    """`user, stay, date, cell`."""
    evening = (events["time"] - 4 * HOUR).dt.floor("D")
    nights_after = (evening.diff().shift(-1) // DAY).where(events["stay"].diff().shift(-1) == 0, 0).astype(int)
    rows = np.repeat(np.arange(len(events)), nights_after)
    before = events.iloc[rows].reset_index(drop=True)
    after = events.iloc[rows + 1].reset_index(drop=True)
    date = evening.to_numpy()[rows] + before.groupby(rows).cumcount() * DAY
    since = (date + 26 * HOUR - before["time"]).abs()
    until = after["time"] - (date + 26 * HOUR)
    cell = before["cell"].where(since <= until, after["cell"])
    observed = cell.where(np.minimum(since, until) <= 7 * HOUR)

    best_km = np.full(len(rows), np.inf)
    for lodging in (observed.groupby(before["stay"]).ffill(), observed.groupby(before["stay"]).bfill()):
        at = points[lodging.fillna(0).astype(int)]
        legs = [np.linalg.norm(points[side["cell"]] - at, axis=1) for side in (before, after)]
        is_better = observed.isna() & lodging.notna() & (np.minimum(*legs) <= 100) & (np.add(*legs) < best_km)
        cell = cell.mask(is_better, lodging.fillna(0).astype("int32"))
        best_km = np.where(is_better, np.add(*legs), best_km)
    return before[["user", "stay"]].assign(date=date, cell=cell)


def devices(rows: pd.DataFrame) -> pd.Series:
    """Distinct ones by date and location, and by date alone."""
    rows = rows[["user", "date", "location"]].drop_duplicates()
    totals = rows[["user", "date"]].drop_duplicates().assign(location=EVERYWHERE)
    return pd.concat([rows.value_counts(["date", "location"]), totals.value_counts(["date", "location"])])


def main(events_folder: str, cells_file: str, locations_file: str, out: str) -> None:
    cells = pd.read_csv(cells_file)
    points = on_sphere(cells)
    km, nearest = KDTree(on_sphere(pd.read_parquet(locations_file))).query(points)
    location = np.where(km <= 2, nearest, -1).astype("int32")
    events = read_stays(events_folder, cells)
    nights = find_nights(events, points)
    nights["location"] = location[nights["cell"]]
    events["location"] = location[events["cell"]]
    events["date"] = events["time"].dt.floor("D")
    table = pd.DataFrame(
        {
            "visitors": devices(events),
            "nights": devices(nights),
            "same_day_visits": devices(events[~events["stay"].isin(nights["stay"])]),
        }
    )
    published = (table.where(table >= 16) / 5).round() * 5
    published.dropna(how="all").reset_index().to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])

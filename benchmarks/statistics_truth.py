"""The statistics against what the simulated visitors really did, beside a strict rule for nights.

Run it as `python -m benchmarks.statistics_truth`. The rule for nights was chosen on seed 1, and the docs give seed 0.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import shapely
from tabulate import tabulate

import mobility_core as mc
from benchmarks.timing import Row
from mobility_core.records.simulator import simulate_truth

TIMEZONE = "Europe/Rome"
ALL = "(all)"
NO_VISITORS = ["resident", "machine"]
DAY_TRIPPERS = ["excursionist", "cruise", "transit"]
STRICT_STAY = pd.Timedelta(hours=5)
NIGHT_TIME = pd.Timedelta(hours=4)
AROUND_AN_ANTENNA = 1e-6  # degrees


def compare(users: int, seed: int, without: Sequence[str] = ()) -> list[Row]:
    """On the dates that are not provisional. `without` names kinds of devices that are taken out beforehand."""
    events, cells = mc.simulate(users, seed)
    truth = simulate_truth(users, seed)
    truth = truth._replace(stays=truth.stays[~truth.stays["kind"].isin(without)])
    events = events[events["user_id"].isin(truth.stays["user_id"])]
    with tempfile.TemporaryDirectory() as folder:
        zones = write_towns(truth.cells.dropna(), Path(folder) / "towns.geojson")
        table = mc.stats(events, cells, zones=zones, privacy={"min_count": 0})
    table = table[~table["provisional"]]
    totals = table[table["zone"] == ALL]
    towns = table[table["zone"] != ALL]

    visitors = truth.stays.loc[~truth.stays["kind"].isin(NO_VISITORS), "user_id"]
    is_wanted = truth.nights["user_id"].isin(visitors) & truth.nights["date"].isin(totals["date"])
    true_nights = truth.nights.loc[is_wanted, "town"].value_counts()
    strict = strict_nights(events[events["user_id"].isin(visitors)], truth.cells)
    strict_by_town = strict.loc[strict["date"].isin(totals["date"]), "town"].value_counts()

    day_trips = truth.stays[truth.stays["kind"].isin(DAY_TRIPPERS)]
    true_same_day = local(day_trips["arrival"]).dt.normalize().isin(totals["date"]).sum()
    observed = (totals["nights_observed_share"] * totals["nights"]).sum() / totals["nights"].sum()
    return [
        nights_row("mobility stats", towns.groupby("zone")["nights"].sum(), true_nights)
        | {"same-day visits": totals["same_day_visits"].sum() / true_same_day - 1, "nights observed": observed},
        nights_row("five hours across 04:00", strict_by_town, true_nights),
    ]


def nights_row(rule: str, found: pd.Series, true: pd.Series) -> Row:
    """The error by town is the sum of the towns' absolute errors, over all the true nights."""
    by_town = found.astype(float).sub(true, fill_value=0).abs().sum() / true.sum()
    return {"rule": rule, "true nights": true.sum(), "nights": found.sum() / true.sum() - 1, "by town": by_town}


def strict_nights(events: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """`date, town` of each 04:00 in an unbroken run of sightings in one town that lasts five hours or more."""
    events = events.merge(cells[["cell_id", "town"]].dropna()).sort_values(["user_id", "timestamp"])
    arrives = events["user_id"].ne(events["user_id"].shift()) | events["town"].ne(events["town"].shift())
    stops = events.assign(time=local(events["timestamp"])).groupby(arrives.cumsum())
    stops = stops.agg(town=("town", "first"), since=("time", "first"), until=("time", "last"))
    stops = stops[stops["until"] - stops["since"] >= STRICT_STAY]
    first_evening = (stops["since"] - NIGHT_TIME).dt.normalize()
    nights = ((stops["until"] - NIGHT_TIME).dt.normalize() - first_evening).dt.days
    each = stops.assign(date=first_evening).loc[stops.index.repeat(nights)]
    return each.assign(date=each["date"] + pd.to_timedelta(each.groupby(level=0).cumcount(), unit="D"))


def local(times: pd.Series) -> pd.Series:
    return times.dt.tz_convert(TIMEZONE).dt.tz_localize(None)


def write_towns(cells: pd.DataFrame, file: Path) -> Path:
    """Each town as a zone that holds just its own antennas."""
    antennas = shapely.points(cells["lon"], cells["lat"])
    squares = shapely.to_geojson(shapely.buffer(antennas, AROUND_AN_ANTENNA, cap_style="square"))
    features = [
        {"type": "Feature", "properties": {"name": town}, "geometry": json.loads(square)}
        for town, square in zip(cells["town"], squares, strict=True)
    ]
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return file


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for without in ([], ["cruise", *NO_VISITORS]):
        print(f"Without {', '.join(without)}:" if without else "All devices:")
        print(tabulate(compare(arguments.users, arguments.seed, without), "keys", floatfmt=".3f"))

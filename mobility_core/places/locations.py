"""The positions of antennas and GPS fixes, merged into locations.

Nearly every GPS fix has a position of its own, so fixes are first pooled in small squares. An antenna is never pooled.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints, hash_rows
from mobility_core.errors import SettingsError
from mobility_core.execution.sql import Connection, frame
from mobility_core.places import geometry

_SQUARES_PER_RESOLUTION = 10  # a square of fixes is this many times narrower than the resolution
_MIDDLE_DECIMALS = 8  # of a degree, which is about a millimetre
_ANTENNA_DEGREES = 1e-5  # about a metre: the precision to which two antennas are told apart
_MAX_CENTRES = 2_000_000  # before the rare ones are dropped. It stops a hopeless search early


def count_positions(db: Connection, positions: pd.DataFrame, resolution_km: float) -> pd.DataFrame:
    """The events at each antenna and in each square of GPS fixes, from `lat, lon, is_fix, events, users`.

    The columns are `is_fix, grid_lat, grid_lon`, the bounds `south, north, west, east` of the positions, and the sums
    of their `events` and `users`. The grid point is the antenna or the middle of the square.
    """
    db.register("positions", positions)
    side = f"{_square_side_degrees(resolution_km)!s}::DOUBLE"
    query = f"""
        SELECT is_fix,
               CASE WHEN is_fix THEN round(lat / {side}) * {side} ELSE lat END AS grid_lat,
               CASE WHEN is_fix THEN round(lon / {side}) * {side} ELSE lon END AS grid_lon,
               min(lat) AS south, max(lat) AS north, min(lon) AS west, max(lon) AS east,
               sum(events)::BIGINT AS events, sum(users)::BIGINT AS users
        FROM positions WHERE events > 0 GROUP BY is_fix, grid_lat, grid_lon
    """
    return frame(db, query)


def pooled_position_keys(positions: pd.DataFrame, resolution_km: float) -> Ints:
    """An integer for each row of `lat, lon, is_fix`, which is the same for one antenna, or for one square of fixes."""
    unit = np.where(positions["is_fix"], _square_side_degrees(resolution_km), _ANTENNA_DEGREES)
    grid_points = np.round(positions[["lat", "lon"]].to_numpy() / unit[:, None])
    return hash_rows(grid_points.astype(np.int64)).view(np.int64)


def choose_centres(counts: pd.DataFrame, resolution_km: float, min_users: int) -> pd.DataFrame:
    """`lat, lon` of the locations in the order they are made, from `count_positions` of all the shards.

    The busiest position comes first, and each becomes a location unless one already lies within the resolution.
    """
    positions = _pooled_positions(counts, min_users)
    positions = positions.sort_values(["events", "lat", "lon"], ascending=[False, True, True])
    points = geometry.points(positions["lat"].to_numpy(), positions["lon"].to_numpy())
    centres = positions.iloc[_greedy_cover(points, resolution_km)]
    return centres[["lat", "lon"]].reset_index(drop=True)


def antenna_events(counts: pd.DataFrame) -> pd.DataFrame:
    """`lat, lon, events` of the antennas, from `count_positions` of all the shards."""
    return _pooled_positions(counts[~counts["is_fix"]], min_users=0)


def too_many_locations(limit: int, resolution_km: float) -> SettingsError:
    return SettingsError(
        f"The data has over {limit:,} locations at discretize.resolution_km = {resolution_km}. "
        "Raise that, or discretize.min_events."
    )


def _square_side_degrees(resolution_km: float) -> float:
    return resolution_km / _SQUARES_PER_RESOLUTION / geometry.KM_PER_DEGREE


def _pooled_positions(counts: pd.DataFrame, min_users: int) -> pd.DataFrame:
    """`lat, lon, events` over all the shards.

    A square stands at its middle, since the mean of its fixes could be its heaviest user's front door. But if they are
    all at one spot, and enough users share it, that spot is an antenna or a sight, and the square stands there.
    """
    how = {"south": "min", "north": "max", "west": "min", "east": "max", "events": "sum", "users": "sum"}
    totals = counts.groupby(["is_fix", "grid_lat", "grid_lon"], as_index=False).agg(how)
    is_one_spot = (totals["south"] == totals["north"]) & (totals["west"] == totals["east"])
    is_exact = ~totals["is_fix"] | (is_one_spot & (totals["users"] >= min_users))
    totals["lat"] = totals["south"].where(is_exact, totals["grid_lat"].clip(-90, 90).round(_MIDDLE_DECIMALS))
    totals["lon"] = totals["west"].where(is_exact, totals["grid_lon"].clip(-180, 180).round(_MIDDLE_DECIMALS))
    return totals.groupby(["lat", "lon"], as_index=False)[["events"]].sum()


def _greedy_cover(points: Floats, resolution_km: float) -> Ints:
    """Go through the points in order, and choose each that is not within the resolution of one already chosen."""
    tree = KDTree(points)
    radius = geometry.chord_km(resolution_km)
    is_covered = np.zeros(len(points), bool)
    chosen = []
    for index in range(len(points)):
        if is_covered[index]:
            continue
        chosen.append(index)
        is_covered[tree.query_ball_point(points[index], radius)] = True
        if len(chosen) > _MAX_CENTRES:
            raise too_many_locations(_MAX_CENTRES, resolution_km)
    return np.array(chosen, np.int64)

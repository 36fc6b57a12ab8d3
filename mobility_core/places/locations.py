"""Antenna positions merged into locations."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mobility_core.arrays import Ints
from mobility_core.errors import SettingsError
from mobility_core.execution.sql import Connection, frame
from mobility_core.places import geometry

_UNITS = 10**9  # of a degree. Integer sums are exact, so a mean does not depend on the order of its terms.
_MAX_CENTRES = 2_000_000


def count_positions(db: Connection, positions: pd.DataFrame, resolution_km: float) -> pd.DataFrame:
    """The events at each antenna, and in each square of GPS fixes a tenth of the resolution wide."""
    db.register("positions", positions)
    side = f"{resolution_km / 10 / geometry.KM_PER_DEGREE!s}::DOUBLE"
    return frame(
        db,
        f"""
        SELECT is_fix,
               CASE WHEN is_fix THEN round(lat / {side}) * {side} ELSE lat END AS y,
               CASE WHEN is_fix THEN round(lon / {side}) * {side} ELSE lon END AS x,
               sum(round((lat - y) * {_UNITS})::BIGINT * events)::BIGINT AS dy,
               sum(round((lon - x) * {_UNITS})::BIGINT * events)::BIGINT AS dx,
               sum(events)::BIGINT AS events
        FROM positions WHERE events > 0 GROUP BY is_fix, y, x
    """,
    )


def choose_centres(counts: pd.DataFrame, resolution_km: float) -> pd.DataFrame:
    """`lat, lon` of the locations in the order they are made, from `count_positions` of all the shards.

    The busiest position comes first, and each becomes a location unless one already lies within the resolution.
    """
    squares = counts.groupby(["is_fix", "y", "x"], as_index=False).sum()
    for axis, corner, shift in (("lat", "y", "dy"), ("lon", "x", "dx")):  # a square stands at the mean of its fixes
        mean = squares[corner] + squares[shift] / squares["events"] / _UNITS
        squares[axis] = mean.round(8).where(squares["is_fix"], squares[corner])
    positions = squares.groupby(["lat", "lon"], as_index=False)[["events"]].sum()
    positions = positions.sort_values(["events", "lat", "lon"], ascending=[False, True, True])
    points = geometry.points(positions["lat"].to_numpy(), positions["lon"].to_numpy())
    return positions.iloc[_spread(KDTree(points), resolution_km)][["lat", "lon"]].reset_index(drop=True)


def _spread(tree: KDTree, resolution_km: float) -> Ints:
    radius, covered, chosen = geometry.chord_km(resolution_km), np.zeros(tree.n, bool), []
    for index in range(tree.n):
        if not covered[index]:
            chosen.append(index)
            covered[tree.query_ball_point(tree.data[index], radius)] = True
            if len(chosen) > _MAX_CENTRES:
                raise too_many_locations(_MAX_CENTRES, resolution_km)
    return np.array(chosen, np.int64)


def too_many_locations(limit: int, resolution_km: float) -> SettingsError:
    return SettingsError(
        f"The data has over {limit:,} locations at discretize.resolution_km = {resolution_km}. "
        "Raise that, or discretize.min_events."
    )

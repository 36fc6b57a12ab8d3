"""Flows as lines on a map."""

import numpy as np
import pandas as pd


def geojson_lines(flows: pd.DataFrame) -> pd.Series:
    """From `origin_lat`, `origin_lon` and the same for `destination`, as text. A flow that lacks an end has none."""
    import shapely

    drawn = flows.dropna(subset=["origin_lat", "destination_lat"])
    origins = drawn[["origin_lon", "origin_lat"]].to_numpy()
    destinations = drawn[["destination_lon", "destination_lat"]].to_numpy()
    lines = shapely.linestrings(np.stack([origins, destinations], axis=1))
    return pd.Series(shapely.to_geojson(lines), index=drawn.index, dtype="string").reindex(flows.index)

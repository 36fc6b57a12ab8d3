"""GeoDataFrames, read through pandas alone, so that GeoPandas need not be installed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array
from mobility_core.errors import SettingsError
from mobility_core.places.gis_files import Layer


class Geometries(NamedTuple):
    shapes: Array  # (rows,) shapely geometries, or None
    crs: str | None


def geometry_columns(frame: pd.DataFrame) -> dict[str, Geometries]:
    """The columns that GeoPandas holds as geometries, by name."""
    found = {}
    for name, column in frame.items():
        if column.dtype.name == "geometry":
            crs = column.array.crs
            found[str(name)] = Geometries(shapes=np.asarray(column.array), crs=crs.to_string() if crs else None)
    return found


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The named levels of the index become columns, and every column's name becomes text."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels).rename(columns=str)


def as_layer(frame: pd.DataFrame) -> Layer:
    """The shapes are those of the active geometry column, and the properties are all the other columns."""
    import shapely

    geometries = geometry_columns(frame)
    active = getattr(frame, "active_geometry_name", None)
    if active not in geometries:
        raise SettingsError("The frame of zones has no geometry. Give a GeoDataFrame of polygons, or name a file.")
    properties = with_index_as_columns(pd.DataFrame(frame)).drop(columns=list(geometries))
    return Layer(
        name="the GeoDataFrame",
        shapes=shapely.force_2d(geometries[active].shapes),
        properties=properties.astype(object).reset_index(drop=True),
        key=None,
        crs=geometries[active].crs,
        is_geojson=False,
    )

"""GeoJSON, GeoPackage and Shapefile: a layer of points as a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats
from mobility_core.errors import DataError
from mobility_core.places.crs import Positions, is_map_crs, is_projected, to_wgs84
from mobility_core.places.geo_frames import geometry_columns
from mobility_core.places.gis_files import Layer, read_layers
from mobility_core.places.gis_json import FEATURE_ID
from mobility_core.records import values
from mobility_core.records.formats.contents import EMPTY, Contents
from mobility_core.records.formats.frames import open_frame
from mobility_core.records.layouts import Layout

POINT_COLUMN = "point"
WGS84_SRID = 4326


def open_geodata(path: Path, name: str, layout: Layout) -> Contents:
    """The layer that has the columns, with its geometry as WKB in `POINT_COLUMN`. Messages call the file `name`."""
    try:
        layers = [layer for layer in read_layers(path, name) if _is_of_points(layer)]
    except DataError as error:
        raise DataError(f"{error} A table can also be given as CSV or Parquet.") from None
    if not layers:
        raise DataError(f"{name} has no layer of points. Export one point for each row, such as its centroid.")
    frames = [_as_frame(layer, layout) for layer in layers if len(layer.shapes)]
    if not frames:
        return EMPTY
    usable = [frame for frame in frames if not layout.missing(list(frame.columns))]
    if len(usable) > 1:
        raise DataError(f"{name} has several layers with the columns that are needed. Save each as its own file.")
    return open_frame(max(usable or frames, key=len))


def with_points_in_wgs84(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame with its columns of geometries as WKB. A GeoDataFrame knows their system, which then needs no setting."""
    points = {name: _as_wkb(column.shapes, column.crs) for name, column in geometry_columns(frame).items()}
    return pd.DataFrame(frame).assign(**points)


def _is_of_points(layer: Layer) -> bool:
    """A layer with no shape at all passes, so that its rows are counted."""
    import shapely

    shapes = layer.shapes[shapely.is_geometry(layer.shapes)]
    return not len(shapes) or bool((shapely.get_dimensions(shapes) == 0).any())


def _as_frame(layer: Layer, layout: Layout) -> pd.DataFrame:
    """The features' own ids often only count rows, so they are offered last, where the properties do not suffice."""
    rivals = layout.unmapped_position_columns(list(layer.properties.columns))
    frame = layer.properties.drop(columns=rivals)
    frame[POINT_COLUMN] = _as_wkb(layer.shapes, layer.crs)
    own_ids = frame[FEATURE_ID].rename("id") if FEATURE_ID in frame else layer.key
    if own_ids is not None and own_ids.name not in frame and layout.missing(list(frame.columns)):
        return frame.join(own_ids)
    return frame


def _as_wkb(points: Array, crs: str | None) -> Array:
    import shapely

    return np.asarray(shapely.to_wkb(_in_wgs84(points, crs), include_srid=True))


def _in_wgs84(points: Array, crs: str | None) -> Array:
    """Points that name WGS 84 as their system, so that `input.crs` is not applied to them as well.

    Points stay as they are if the layer names no known system, or claims degrees and holds none, as old GeoJSON may.
    """
    import shapely

    if crs is None or not is_map_crs(crs):
        return points
    lon, lat = shapely.get_coordinates(points).T
    if not is_projected(crs) and not values.is_position(lat, lon).any():
        return points

    def convert(xy: Floats) -> Floats:
        x, y = xy.T
        degrees = to_wgs84(Positions(lat=y, lon=x), crs)
        is_origin = (x == 0) & (y == 0)  # stands for unknown in any system
        return np.where(is_origin[:, np.newaxis], np.nan, np.column_stack([degrees.lon, degrees.lat]))

    return np.asarray(shapely.set_srid(shapely.transform(points, convert), WGS84_SRID))

"""Polygons in the form that RFC 7946 asks of GeoJSON: valid, in WGS 84, and with outer rings anticlockwise."""

from typing import Any, TypeAlias

import numpy as np
import shapely
import shapely.affinity

from mobility_core.arrays import Array, Floats
from mobility_core.places.crs import Positions, is_projected, to_wgs84

Shape: TypeAlias = Any
"""A shapely geometry."""

_LONGEST_EDGE = 2000
"""In a projection's metres or feet. A straight edge there is a curve in degrees, so a longer one is divided."""
_WORLD = shapely.box(-180, -90, 180, 90)


def polygons_in(shape: Shape) -> list[Shape]:
    """The plain polygons that a geometry consists of, without its points and lines."""
    if shape is None or shape.is_empty:
        return []
    if shape.geom_type == "Polygon":
        return [shape]
    return [polygon for part in getattr(shape, "geoms", ()) for polygon in polygons_in(part)]


def joined_in_wgs84(shapes: Array, crs: str | None) -> Shape:
    """One Polygon or MultiPolygon that covers some shapes. With no `crs` they are in WGS 84 already."""
    pieces = []
    for polygon in polygons_in(shapely.GeometryCollection(list(shapes))):
        in_degrees = _converted(polygon, crs) if crs else polygon
        pieces += _cut_at_antimeridian(shapely.make_valid(in_degrees))
    return shapely.orient_polygons(shapely.union_all(pieces))


def _converted(polygon: Shape, crs: str) -> Shape:
    """In WGS 84. A projected polygon that crosses the antimeridian gets longitudes beyond 180."""
    projected = is_projected(crs)

    def convert(coordinates: Floats) -> Floats:
        x, y = coordinates.T
        lat, lon = to_wgs84(Positions(lat=y, lon=x), crs)
        if np.isnan(lon).any():
            raise ValueError("outside the coordinate system")
        if projected and np.abs(np.diff(lon)).max() > 180:
            lon = lon % 360
        return np.column_stack([lon, lat])

    if projected:
        polygon = shapely.segmentize(shapely.make_valid(polygon), _LONGEST_EDGE)
    return shapely.transform(polygon, convert)


def _cut_at_antimeridian(shape: Shape) -> list[Shape]:
    if _WORLD.covers(shape.envelope):
        return polygons_in(shape)
    pieces = []
    for shift in (-360, 0, 360):
        pieces += polygons_in(shapely.affinity.translate(shape, xoff=shift).intersection(_WORLD))
    return pieces

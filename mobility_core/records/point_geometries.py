"""Points in a column of geometry: WKT, WKB, PostGIS's extended forms of both, GeoJSON or GeoArrow."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Array, Ints
from mobility_core.places.crs import Positions
from mobility_core.records import values

NO_SRID = 0
_HEXADECIMAL_PREFIX = r"^(\\x|0x)"
_SRID_PREFIX = r"(?i)^SRID=(?P<srid>\d{1,9}); *"


class Points(NamedTuple):
    positions: Positions  # as written, with x as `lon`. NaN where a row holds anything but one point
    srid: Ints  # the EPSG code that each row names, or NO_SRID


def read_points(column: pa.ChunkedArray) -> Points:
    import shapely

    if pa.types.is_struct(column.type):
        column = _struct_as_geojson(column)
    codes, distinct = values.encoded(column)
    shapes = _shapes(distinct)
    is_single = (shapely.get_num_geometries(shapes) == 1) & ~shapely.is_empty(shapes)
    shapes[~is_single] = None
    points = shapely.get_geometry(shapes, 0)  # a GIS often wraps a point in a MultiPoint
    positions = Positions(lat=shapely.get_y(points), lon=shapely.get_x(points))
    srid = np.maximum(shapely.get_srid(shapes), NO_SRID)
    return Points(positions=positions.take(codes), srid=srid[codes])


def _struct_as_geojson(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """From a struct of GeoJSON's members, or of GeoArrow's `x` and `y`."""
    texts = []
    for value in column.to_pylist():
        match value:
            case {"x": x, "y": y}:
                value = {"type": "Point", "coordinates": [x, y]}
        texts.append(json.dumps(value, default=float))
    return pa.chunked_array([texts], pa.string())


def _shapes(written: pa.Array) -> Array:
    """A shapely geometry for each value, or None."""
    import shapely

    shapes = np.full(len(written), None, object)
    if "binary" in str(written.type):
        shapes[:] = shapely.from_wkb(written.to_numpy(zero_copy_only=False), on_invalid="ignore")
        if shapely.is_geometry(shapes).any():  # otherwise the bytes may be text
            return shapes

    texts = pc.replace_substring_regex(values.tidy(written, "NFKC"), _HEXADECIMAL_PREFIX, "")
    srid = pc.struct_field(pc.extract_regex(texts, _SRID_PREFIX), "srid").cast(pa.int32())
    texts = pc.replace_substring_regex(texts, _SRID_PREFIX, "")
    for pattern, parse in (
        (r"^0[01][0-9a-fA-F]+$", shapely.from_wkb),
        (r"(?i)^(multi)?point", shapely.from_wkt),
        (r"^\{", shapely.from_geojson),
    ):
        rows = values.matches(texts, pattern)
        shapes[rows] = parse(texts.filter(rows).to_numpy(zero_copy_only=False), on_invalid="ignore")
    has_srid = values.mask(srid.is_valid())
    shapes[has_srid] = shapely.set_srid(shapes[has_srid], srid.drop_null().to_numpy())
    return shapes

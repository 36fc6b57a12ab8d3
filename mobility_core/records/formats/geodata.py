"""GeoJSON, GeoPackage and Shapefile: a layer of points as a table."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from mobility_core.errors import DataError
from mobility_core.records import values
from mobility_core.records.formats.contents import EMPTY, Chunk, Contents, Rows
from mobility_core.records.layouts import Layout

POINT_COLUMN = "point"
WGS84_SRID = 4326


def zipped_shapefiles(path: Path) -> list[str]:
    """GDAL's address of each Shapefile in a zip archive."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    return [f"/vsizip/{{{path}}}/{member}" for member in members if member.lower().endswith(".shp")]


def open_geodata(addresses: Sequence[str], name: str, layout: Layout) -> Contents:
    """The layer that has the columns, with its geometry as WKB in `POINT_COLUMN`. Messages call the file `name`."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    layers = []
    try:
        for address in addresses:
            for layer, geometry_type in pyogrio.list_layers(address):
                if geometry_type and ("Point" in geometry_type or geometry_type == "Unknown"):
                    layers.append(_read_layer(address, layer, layout))
    except (DataLayerError, DataSourceError):
        raise DataError(
            f"{name} is not a whole GeoJSON, GeoPackage or Shapefile. A Shapefile needs its .shx and .dbf beside it. "
            "Export other JSON and other databases as CSV or Parquet."
        ) from None
    if not layers:
        raise DataError(f"{name} has no layer of points. Export one point for each row, such as its centroid.")
    filled = [table for table in layers if len(table)]
    if not filled:
        return EMPTY
    usable = [table for table in filled if not layout.missing(table.column_names)]
    if len(usable) > 1:
        raise DataError(f"{name} has several layers with the columns that are needed. Save each as its own file.")
    table = max(usable or filled, key=len)
    return Contents(header=table.column_names, chunks=partial(_chunks, table))


def _read_layer(address: str, layer: str, layout: Layout) -> pa.Table:
    import pyogrio

    has_named_key = pyogrio.read_info(address, layer=layer)["fid_column"] not in ("", "fid")
    about, table = pyogrio.read_arrow(address, layer=layer, return_fids=has_named_key)
    geometry = about["geometry_name"] or "wkb_geometry"
    points = _in_wgs84(table[geometry], about["crs"])
    rivals = layout.unmapped_position_columns(table.column_names)
    return table.drop_columns(list({geometry, *rivals})).append_column(POINT_COLUMN, points)


def _in_wgs84(wkb: pa.ChunkedArray, crs: str | None) -> pa.Array:
    """Points that name WGS 84 as their system, so that `input.crs` is not applied to them as well.

    Points stay as they are if the layer names no system, or claims degrees and holds none, as old GeoJSON may.
    """
    import pyproj
    import shapely

    points = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="ignore")
    lon, lat = shapely.get_coordinates(points).T
    holds_degrees = values.is_position(lat, lon).any()
    if crs and (holds_degrees or pyproj.CRS(crs).is_projected):
        transformer = pyproj.Transformer.from_crs(crs, WGS84_SRID, always_xy=True)
        points = shapely.transform(points, lambda xy: np.column_stack(transformer.transform(*xy.T)))
        points = shapely.set_srid(points, WGS84_SRID)
    return pa.array(shapely.to_wkb(points, include_srid=True), pa.binary())


def _chunks(table: pa.Table, names: Sequence[str], chunk_rows: int) -> Iterator[Chunk]:
    for start in range(0, len(table), chunk_rows):
        yield partial(Rows, table.select(names).slice(start, chunk_rows), malformed=[])

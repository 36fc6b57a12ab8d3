"""GeoJSON and TopoJSON, made fit for GDAL, which would follow their links and skip a damaged feature in silence."""

import json
import math
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from mobility_core.errors import DataError

FEATURE_ID = "feature id"
"""The property that holds the `id` which GeoJSON and TopoJSON put beside a feature's properties."""

JsonObject: TypeAlias = dict[str, Any]

_CRS_KEY = re.compile(r"crs($|\x00)", re.IGNORECASE)
"""GDAL matches a key in any case, and only as far as its first null character."""
_GEOMETRY_TYPES = ("Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon")


class GisJson(NamedTuple):
    content: JsonObject  # with no `crs` member
    crs: str | None  # what such a member named
    is_geojson: bool


def read_gis_json(file: Path, name: str) -> GisJson:
    """Raises `ValueError` for a file that is not sound GeoJSON or TopoJSON. Messages call the file `name`."""
    crs_members = []

    def prepare(member: JsonObject) -> JsonObject:
        crs_members.extend(_remove_crs(member))
        if "id" in member and member.keys() & {"geometry", "arcs"}:
            _move_id_to_properties(member)
        return member

    content = json.loads(file.read_bytes(), object_hook=prepare)
    match content:
        case {"type": "Topology", "arcs": arcs}:
            _check_coordinates(arcs)
        case {"features": list(features)}:
            content = _collection(features)
        case _:
            content = _collection([content])
    crs = _crs_name(crs_members[-1], name) if crs_members else None
    return GisJson(content=content, crs=crs, is_geojson=content["type"] != "Topology")


def _remove_crs(member: JsonObject) -> list[JsonObject]:
    keys = [key for key in member if _CRS_KEY.match(key) and isinstance(member[key], dict)]
    return [member.pop(key) for key in keys]


def _crs_name(member: JsonObject, file_name: str) -> str:
    """From the `crs` member that GeoJSON had before RFC 7946."""
    match member:
        case {"properties": {"name": str(name)}}:
            return name
        case {"properties": {"code": code}}:
            return f"EPSG:{code}"
    raise DataError(f"{file_name} gives its coordinate system as a link, which is not followed. Export it in WGS 84.")


def _move_id_to_properties(feature: JsonObject) -> None:
    """GDAL would take a number for its own row number, and mix text with a property that is called `id`."""
    feature_id = feature.pop("id")
    if feature_id is not None:
        feature["properties"] = dict(feature.get("properties") or {}) | {FEATURE_ID: str(feature_id)}


def _collection(items: list[Any]) -> JsonObject:
    """A FeatureCollection of features, or of bare geometries."""
    features = []
    for item in items:
        if not isinstance(item, dict):
            raise ValueError("not a feature")
        geometry = item.get("geometry", item)
        _check_geometry(geometry)
        features.append({"type": "Feature", "properties": item.get("properties"), "geometry": geometry})
    return {"type": "FeatureCollection", "features": features}


def _check_geometry(geometry: Any) -> None:
    match geometry:
        case None:
            pass
        case {"type": "GeometryCollection", "geometries": list(parts)}:
            for part in parts:
                _check_geometry(part)
        case {"type": kind, "coordinates": coordinates} if kind in _GEOMETRY_TYPES:
            _check_coordinates(coordinates)
        case _:
            raise ValueError("not a geometry")


def _check_coordinates(nested: Any) -> None:
    """Lists, nested to any depth, that end in finite numbers."""
    if not isinstance(nested, list):
        raise ValueError("not coordinates")
    for item in nested:
        is_number = isinstance(item, int | float) and math.isfinite(item)
        if not is_number:
            _check_coordinates(item)

"""A user's file of zones, as one label and one shape for each zone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from mobility_core.arrays import Bools
from mobility_core.errors import DataError, SettingsError
from mobility_core.places.crs import WGS_84, is_map_crs
from mobility_core.places.gis_files import FORMATS, Layer, ZoneSource, read_layers, source_name
from mobility_core.places.polygons import Shape, joined_in_wgs84, polygons_in
from mobility_core.places.zone_labels import ZONE_NAME_OPTION, find_property, label_features

_LARGEST_LATITUDE = 90.001
"""World maps overshoot the poles by a rounding error."""


def read_zones(source: ZoneSource, zone_name: str | None = None) -> dict[str, Shape]:
    """Each zone's shape in WGS 84 by its label, in the order of the file. Features with no geometry are left out.

    `zone_name` is the property that labels the zones. In a file of several layers it may be `layer.property`.
    """
    file = source_name(source)
    layers = _polygon_layers(_layers(source), file)
    layer, zone_name = _choose_layer(layers, zone_name, file)
    layer = _drawn_features(layer, file)
    crs = _crs(layer, file)
    labels = np.array(label_features(layer, crs, zone_name, file))
    try:
        features_of = pd.Series(layer.shapes).groupby(labels, sort=False)
        zones = {str(label): joined_in_wgs84(shapes.to_numpy(), crs) for label, shapes in features_of}
    except ValueError:
        raise DataError(f"The coordinates of {file} do not fit its coordinate system. Export it again.") from None
    for label, shape in zones.items():
        if shape.is_empty:
            raise DataError(f"The zone {label} of {file} has no area. Remove it, or draw it as a polygon.")
    return zones


def _layers(source: ZoneSource) -> list[Layer]:
    if isinstance(source, Layer):
        return [source]
    if not source.is_file():
        raise SettingsError(f"The zones {source} are not a file. Name a {FORMATS} file of polygons.")
    return read_layers(source, name=str(source))


def _polygon_layers(layers: list[Layer], file: str) -> list[Layer]:
    """Where no layer has a polygon, the first one with any shape, so that its features can be blamed."""
    with_polygons = [layer for layer in layers if any(polygons_in(shape) for shape in layer.shapes)]
    with_shapes = [layer for layer in layers if _is_drawn(layer).any()]
    if not with_shapes:
        raise DataError(f"{file} has no features with a shape. Give it a polygon for each zone.")
    return with_polygons or with_shapes[:1]


def _choose_layer(layers: list[Layer], zone_name: str | None, file: str) -> tuple[Layer, str | None]:
    """The layer that is meant, and `zone_name` without the layer's name."""
    if zone_name is not None:
        for layer in layers:
            if zone_name.startswith(f"{layer.name}."):
                return layer, zone_name.removeprefix(f"{layer.name}.")
        layers = [layer for layer in layers if find_property(layer.properties, zone_name)] or layers
    if len(layers) > 1:
        listed = "; ".join(f"{layer.name} ({', '.join(layer.properties.columns)})" for layer in layers)
        raise DataError(
            f"{file} has several layers of polygons. Give LAYER.PROPERTY as {ZONE_NAME_OPTION}. "
            f"The layers and their properties are: {listed}."
        )
    return layers[0], zone_name


def _is_drawn(layer: Layer) -> Bools:
    return np.asarray(shapely.is_geometry(layer.shapes) & ~shapely.is_empty(layer.shapes))


def _drawn_features(layer: Layer, file: str) -> Layer:
    is_drawn = _is_drawn(layer)
    for index in np.flatnonzero(is_drawn):
        if not polygons_in(layer.shapes[index]):
            raise DataError(f"Feature {index + 1} of {file} is not a polygon. Remove it, or draw it as one.")
    return replace(layer, shapes=layer.shapes[is_drawn], properties=layer.properties[is_drawn])


def _crs(layer: Layer, file: str) -> str | None:
    """The system to convert from, or None for WGS 84, which is also assumed where a file names no usable one."""
    if layer.crs and layer.crs != WGS_84 and is_map_crs(layer.crs):
        return layer.crs
    lon, lat = shapely.get_coordinates(layer.shapes).T
    if max(np.abs(lon).max(), np.abs(lat).max()) > 360:
        raise DataError(
            f"The coordinates of {file} are not degrees, and it names no known coordinate system for them. "
            "Export it with its system (for a Shapefile, the .prj file), or in WGS 84."
        )
    if np.abs(lat).max() > _LARGEST_LATITUDE:
        raise DataError(f"{file} has latitudes beyond 90 degrees. Export it with [longitude, latitude], in that order.")
    return None

"""What a forecast counts by: the model's locations, or the user's own zones."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.errors import DataError, SettingsError


@dataclass(frozen=True, eq=False)
class Zones:
    """Zones may overlap. An *area* is all the locations that lie in the same zones, and is the finest level counted."""

    kind: str  # location or zone: the name of the column
    table: pd.DataFrame  # `name, lat, lon`, and `geometry` as GeoJSON text for zones
    area: Ints  # (locations,)
    members: pd.DataFrame  # `area, zone`, where zone is a row of `table`

    @classmethod
    def of_locations(cls, lat: Floats, lon: Floats) -> Self:
        each = np.arange(len(lat), dtype=np.int32)
        table = pd.DataFrame({"name": each, "lat": lat, "lon": lon})
        return cls("location", table, each, pd.DataFrame({"area": each, "zone": each}))

    @classmethod
    def read(cls, file: Path, lat: Floats, lon: Floats) -> Self:
        """From GeoJSON polygons. A location on a border, and inside no zone, goes to the first zone that it touches."""
        import shapely

        names, shapes = _polygons(file)
        tree, points = shapely.STRtree(shapes), shapely.points(lon, lat)
        inside, touching = (
            pd.DataFrame(tree.query(points, predicate).T, columns=["location", "zone"]).sort_values("zone")
            for predicate in ("within", "touches")
        )
        touching = touching[~touching["location"].isin(inside["location"])].drop_duplicates("location")
        lying = pd.concat([inside, touching])
        if lying.empty:
            raise DataError(
                f"No zone of {file} holds a location of the model, whose first is at longitude {lon[0]:.3f} and "
                f"latitude {lat[0]:.3f}. GeoJSON coordinates are [longitude, latitude] in degrees (WGS 84)."
            )
        zones_of = lying.groupby("location")["zone"].agg(tuple).reindex(range(len(lat)))
        area = pd.factorize(zones_of, use_na_sentinel=False)[0]
        members = pd.DataFrame({"area": area[lying["location"]], "zone": lying["zone"].to_numpy()}).drop_duplicates()
        zone_lon, zone_lat = shapely.get_coordinates(shapely.point_on_surface(shapes)).T
        table = pd.DataFrame({"name": names, "lat": zone_lat, "lon": zone_lon, "geometry": shapely.to_geojson(shapes)})
        return cls("zone", table, area, members)


def _polygons(file: Path) -> tuple[list[str], list[Any]]:
    """Each zone's name and shape. Features with one name make one zone."""
    import shapely

    if not file.is_file():
        raise SettingsError(f"The zones {file} are not a file. Name a GeoJSON file of polygons.")
    zones: dict[str, list[Any]] = {}
    try:
        content = json.loads(file.read_bytes())
        for number, feature in enumerate(content.get("features", [content]), 1):
            shape = shapely.geometry.shape(feature.get("geometry") or feature)
            if shape.geom_type not in ("Polygon", "MultiPolygon") or shape.is_empty:
                raise DataError(f"Feature {number} of {file} is not a polygon. Remove it, or draw it as one.")
            properties = {str(key).lower(): value for key, value in (feature.get("properties") or {}).items()}
            labels = (properties.get("name"), properties.get("zone"), properties.get("id"), feature.get("id"), number)
            name = str(next(label for label in labels if label is not None))
            zones.setdefault(name, []).append(shapely.make_valid(shape))
    except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError):
        raise DataError(f"{file} is not GeoJSON with a shape for every feature. Export the zones again.") from None
    if not zones:
        raise DataError(f"{file} has no features. Give it a polygon for each zone.")
    return list(zones), [shapely.union_all(shapes) for shapes in zones.values()]

"""What a forecast counts by: the model's locations, or the user's own zones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.errors import DataError
from mobility_core.places.gis_files import ZoneSource, source_name
from mobility_core.places.zone_labels import OTHERS


@dataclass(frozen=True, eq=False)
class Zones:
    """Zones may overlap. An *area* is all the locations that lie in the same zones, and is the finest level counted."""

    kind: str  # location or zone: the name of the column
    table: pd.DataFrame  # `key, lat, lon, name`, and `geometry` as GeoJSON text for zones. A zone's key is its name
    area: Ints  # (locations,) the area of each
    members: pd.DataFrame  # `area, zone`, where zone is a row of `table`. The last zone is `(others)`

    @property
    def others(self) -> int:
        """The row of `(others)` in the table."""
        return len(self.table) - 1

    @classmethod
    def of_locations(cls, lat: Floats, lon: Floats, names: Sequence[str]) -> Self:
        """Each location as a zone of its own, with its number as its key. `(others)` has none, and no key."""
        each = np.arange(len(lat), dtype=np.int32)
        table = pd.DataFrame({"key": pd.array(each), "lat": lat, "lon": lon, "name": names})
        table = table.reindex(range(len(each) + 1)).fillna({"name": OTHERS})
        return cls(kind="location", table=table, area=each, members=pd.DataFrame({"area": each, "zone": each}))

    @classmethod
    def read(cls, source: ZoneSource, lat: Floats, lon: Floats, zone_name: str | None = None) -> Self:
        """The zones of a boundary file. The last is `(others)`, which has no shape, for the locations in no zone."""
        from mobility_core.places.zone_files import read_zones

        zones = read_zones(source, zone_name)
        shapes = np.array(list(zones.values()), object)
        placed = zones_holding(lat, lon, shapes)
        if placed.empty:
            raise DataError(
                f"No zone of {source_name(source)} holds a location of the model, whose first is at longitude "
                f"{lon[0]:.3f} and latitude {lat[0]:.3f}. Check the zones' coordinate system. GeoJSON has "
                "[longitude, latitude]."
            )
        outside = np.setdiff1d(np.arange(len(lat)), placed["location"])
        placed = pd.concat([placed, pd.DataFrame({"location": outside, "zone": len(zones)})])

        zones_of_location = placed.groupby("location")["zone"].agg(tuple)
        area, _ = pd.factorize(zones_of_location)
        members = pd.DataFrame({"area": area[placed["location"]], "zone": placed["zone"].to_numpy()})
        table = describe_zones([*zones, OTHERS], np.array([*shapes, None], object))
        return cls(kind="zone", table=table, area=area, members=members.drop_duplicates())


def zones_holding(lat: Floats, lon: Floats, shapes: Array) -> pd.DataFrame:
    """`location, zone` for each zone that holds a location. One that lies only on borders gets the first it touches."""
    import shapely

    tree = shapely.STRtree(shapely.points(lon, lat))

    def pairs(predicate: str) -> pd.DataFrame:
        zone, location = tree.query(shapes, predicate)
        return pd.DataFrame({"location": location, "zone": zone}).sort_values("zone")

    inside = pairs("contains")
    touching = pairs("intersects")
    on_borders = touching[~touching["location"].isin(inside["location"])]
    return pd.concat([inside, on_borders.drop_duplicates("location")])


def describe_zones(labels: list[str], shapes: Array) -> pd.DataFrame:
    """`Zones.table`. A zone's position is a point inside it."""
    import shapely

    inner_points = shapely.point_on_surface(shapes)
    return pd.DataFrame(
        {
            "key": labels,
            "lat": shapely.get_y(inner_points),
            "lon": shapely.get_x(inner_points),
            "name": labels,
            "geometry": shapely.to_geojson(shapes),
        }
    )

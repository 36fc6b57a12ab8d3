"""The locations that the maps may show, with their names and the ground around them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.privacy import publish
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps.background import MAP_COLOURS
from mobility_core.report.maps.basemap import Basemap
from mobility_core.report.maps.world import WORLD_CREDIT
from mobility_core.report.palette import DATA_COLOUR, GROUP_COLOURS

MAP_CREDIT = f"Map: {WORLD_CREDIT}"

# What the page holds for its interactive maps
_MAX_TOWNS = 2000
_GROUND_DECIMALS = 2  # of km, for outlines and towns
_PLACE_DECIMALS = 3


@dataclass(frozen=True)
class MappedPlaces:
    """A location of too few visitors is on no map, and has no part in how the maps are framed."""

    inputs: ReportInputs

    @cached_property
    def table(self) -> pd.DataFrame:
        """`place, lat, lon, events, users` by location, where `place` is the name."""
        table = publish(self.inputs.dataset.locations, self.inputs.min_count, figures=["events"])
        table = table.dropna().astype({"events": int, "users": int}).set_index("location")
        return table.rename(columns={"name": "place"})[["place", "lat", "lon", "events", "users"]]

    @cached_property
    def basemap(self) -> Basemap:
        """There must be at least one place."""
        places = self.table
        return Basemap.around(places["lat"].to_numpy(), places["lon"].to_numpy(), places["users"].to_numpy())

    def xy(self, locations: Ints) -> Floats:
        """(n, 2) where the locations lie on the basemap, in km."""
        domain = self.inputs.dataset.domain
        return self.basemap.projection.xy(domain.lat[locations], domain.lon[locations])

    def background_for_script(self) -> dict[str, Any] | None:
        """What the interactive maps share, in the form that page.js reads. None if there is no place to show."""
        if self.table.empty:
            return None
        basemap = self.basemap
        locations = self.table.index
        xy = self.xy(locations.to_numpy()).round(_PLACE_DECIMALS).tolist()
        places = {}
        for location, (x, y), name in zip(locations, xy, self.table["place"], strict=True):
            places[location] = [x, y, f"{name} (#{location})"]
        towns = basemap.towns[["x", "y", "name"]].head(_MAX_TOWNS).round(_GROUND_DECIMALS)
        return {
            "origin": [basemap.projection.lon, basemap.projection.lat],
            "kmPerDegree": basemap.projection.km_per_degree.tolist(),
            "reach": basemap.reach_km,
            "land": [_flat_list(ring) for ring in basemap.land],
            "lakes": [_flat_list(ring) for ring in basemap.lakes],
            "towns": towns.to_numpy().tolist(),
            "places": places,
            "paint": {**MAP_COLOURS, "dot": DATA_COLOUR, "groups": GROUP_COLOURS},
            "footer": self.inputs.footer(MAP_CREDIT),
        }


def _flat_list(ring: Floats) -> list[float]:
    """x and y in turn, as an SVG path takes them."""
    numbers: list[float] = ring.round(_GROUND_DECIMALS).ravel().tolist()
    return numbers

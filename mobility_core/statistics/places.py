"""What statistics count by: locations, or the user's zones."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Bools, ExpandedRanges, Ints, expand_ranges, find_sorted
from mobility_core.execution.sql import connect
from mobility_core.hashing import digest
from mobility_core.places import geometry
from mobility_core.places.gis_files import ZoneSource
from mobility_core.places.locations import antenna_events, choose_centres, count_positions
from mobility_core.places.naming import busiest_antenna_names, name_locations
from mobility_core.places.zone_labels import ALL, OTHERS
from mobility_core.places.zones import describe_zones, zones_holding
from mobility_core.records.cleaning import CleanShard
from mobility_core.records.intervals import ALL_TIME
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.traces.events import cut_into_trips, use_of_positions
from mobility_core.traces.settings import Discretize


def apart_from_totals(label: str, kind: str) -> str:
    """A user's own label, changed if it is that of the totals."""
    return f"{label} ({kind})" if label == ALL else label


@dataclass(frozen=True, eq=False)
class Places:
    """A place is a row of `table`. The last two are `(others)`, for what lies in no other place, and `(all)`."""

    kind: str  # location or zone: the name of the column
    table: pd.DataFrame  # `key, lat, lon, name, order`, and for zones their `geometry` as GeoJSON text
    shapes: Array | None = None  # of zones
    radius_km: float | None = None  # of locations

    @classmethod
    def of_locations(cls, locations: pd.DataFrame, resolution_km: float) -> Self:
        """From `lat, lon, name`. They are sorted by position, so that counts outlast a new numbering."""
        numbers = np.arange(len(locations))
        table = locations[["lat", "lon", "name"]].assign(key=numbers.astype(str), order=numbers)
        table = table.sort_values(["lat", "lon"])
        return cls(kind="location", table=_with_totals(table), radius_km=resolution_km)

    @classmethod
    def of_events(cls, events: ParsedEvents, rules: Discretize, scratch: Path) -> Self:
        """Locations that are made as for training, but from all the events."""
        resolution_km = rules.resolution_km
        counts = pd.concat(events.map(partial(_count_positions, resolution_km, scratch), ALL_TIME))
        centres = choose_centres(counts, resolution_km, rules.min_users)
        if centres.empty:
            return cls.of_locations(centres.assign(name=""), resolution_km)
        cells = events.cells.loc[events.cells["name"] != "", ["lat", "lon", "name"]].assign(cell_events=0)
        antenna_names = busiest_antenna_names(antenna_events(counts), cells, centres).reindex(centres.index)
        names = name_locations(centres["lat"].to_numpy(), centres["lon"].to_numpy(), antenna_names.tolist())
        return cls.of_locations(centres.assign(name=names), resolution_km)

    @classmethod
    def of_zones(cls, source: ZoneSource, zone_name: str | None) -> Self:
        from mobility_core.places.zone_files import read_zones  # slow to import

        zones = read_zones(source, zone_name)
        shapes = np.array(list(zones.values()), object)
        table = describe_zones([apart_from_totals(label, "zone") for label in zones], shapes).assign(
            order=np.arange(len(zones))
        )
        return cls(kind="zone", table=_with_totals(table), shapes=shapes)

    @property
    def others(self) -> int:
        return len(self.table) - 2

    @property
    def all(self) -> int:
        return len(self.table) - 1

    @property
    def outline(self) -> str:
        """A hash of where the places lie, whatever they are called."""
        columns = self.table.filter(["lat", "lon", "geometry"])
        return digest(columns.to_json(double_precision=15), str(self.radius_km))

    def holding(self, positions: pd.DataFrame) -> "Membership":
        """The places that hold each row of `lat, lon`."""
        position, place = self._named_places(positions)
        every_position = np.arange(len(positions))
        outside = np.setdiff1d(every_position, position)
        size = len(self.table)
        keys = [position * size + place, outside * size + self.others, every_position * size + self.all]
        return Membership.of(np.sort(np.concatenate(keys)), len(positions), size)

    def _named_places(self, positions: pd.DataFrame) -> tuple[Ints, Ints]:
        """Pairs of a position and a place that holds it."""
        lat = positions["lat"].to_numpy()
        lon = positions["lon"].to_numpy()
        if self.shapes is not None:
            pairs = zones_holding(lat, lon, self.shapes)
            return pairs["location"].to_numpy(), pairs["zone"].to_numpy()
        centres = self.table.iloc[: self.others]
        points = geometry.points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
        nearest = geometry.nearest(points, geometry.points(lat, lon), self.radius_km)
        position = np.flatnonzero(nearest != NOT_FOUND)
        return position, nearest[position]


@dataclass(frozen=True, eq=False)
class Membership:
    """Which places hold each position. Zones may overlap, and `(all)` holds every position."""

    keys: Ints  # (pairs,) sorted: a position times `place_count`, plus a place that holds it
    place: Ints  # (pairs,)
    offsets: Ints  # (positions + 1,) the position p has the pairs offsets[p]:offsets[p + 1]
    place_count: int

    @classmethod
    def of(cls, keys: Ints, position_count: int, place_count: int) -> Self:
        offsets = np.searchsorted(keys, np.arange(position_count + 1) * place_count)
        return cls(keys=keys, place=(keys % place_count).astype(np.int32), offsets=offsets, place_count=place_count)

    def places_of(self, positions: Ints) -> ExpandedRanges:
        """A `member` for each place that holds one of the positions. Its `owner` is the index of that position."""
        pairs = expand_ranges(self.offsets[positions], self.offsets[positions + 1])
        return pairs._replace(member=self.place[pairs.member])

    def holds(self, places: Ints, positions: Ints) -> Bools:
        keys = positions.astype(np.int64) * self.place_count + places
        return np.asarray(find_sorted(self.keys, keys) != NOT_FOUND)


def _with_totals(table: pd.DataFrame) -> pd.DataFrame:
    """In a published table, `(all)` comes first and `(others)` last."""
    totals = pd.DataFrame({"key": [OTHERS, ALL], "name": [OTHERS, ALL], "order": [len(table), -1]})
    return pd.concat([table, totals], ignore_index=True)


def _count_positions(resolution_km: float, scratch: Path, shard: CleanShard) -> pd.DataFrame:
    positions = use_of_positions(cut_into_trips(shard.events(), new_trip_after_days=np.inf))
    with connect(scratch) as db:
        return count_positions(db, positions, resolution_km)

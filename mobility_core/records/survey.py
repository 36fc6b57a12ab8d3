"""In which time zones the records lie, as their antennas or their own positions show.

`weighted` is always a frame of `lat, lon, weight`, where a weight counts antennas or events.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from mobility_core.places.crs import Positions
from mobility_core.places.time_zones import AT_SEA, same_clock, time_zones_at
from mobility_core.records.cells import CellRows, read_cell_rows
from mobility_core.records.event_sample import EventSample, glance_at_events, sample_events
from mobility_core.records.layouts import OPENCELLID, cell_layout
from mobility_core.records.misplaced import find_placeholders
from mobility_core.records.positions import CELL_KEYS, EVENT_KEYS, PositionKeys
from mobility_core.records.settings import Input
from mobility_core.records.sources import File

CLEAR_SHARE = 0.9
"""The records lie under a clock if this share of those on land does."""
LEAST_LAND_SHARE = 0.5
"""With less of them on land, the records lie at sea."""
FEWEST_POSITIONS = 10
"""It takes this many positions to outweigh a lone one in another zone, however many events that has."""
UTC_NAMES = ("UTC", "Etc/UTC", "UCT", "Etc/UCT", "Universal", "Etc/Universal", "Zulu", "Etc/Zulu")


@dataclass(frozen=True)
class ZoneShares:
    """How weighted positions are divided among the time zones."""

    on_land: dict[str, float]  # the share of the whole in each zone, the largest first

    @classmethod
    def of(cls, weighted: pd.DataFrame) -> Self:
        weights = weighted["weight"].groupby(time_zones_at(_positions(weighted))).sum()
        shares = weights.sort_values(ascending=False, kind="stable") / weights.sum()
        return cls({str(zone): share for zone, share in shares.items() if zone != AT_SEA})

    @property
    def land(self) -> float:
        return sum(self.on_land.values())

    def under(self, zone: str) -> float:
        """The share in this zone and in all others with its clock."""
        return sum(share for other, share in self.on_land.items() if same_clock(zone, other))

    @property
    def is_at_sea(self) -> bool:
        return self.land < LEAST_LAND_SHARE

    @property
    def largest(self) -> str | None:
        return next(iter(self.on_land), None)

    def clear_zone(self) -> str | None:
        """The largest zone of the clock that nearly all lie under. None if there is none, or most lie at sea."""
        if self.is_at_sea:
            return None
        return next((zone for zone in self.on_land if self.under(zone) >= CLEAR_SHARE * self.land), None)


@dataclass(frozen=True)
class PositionSource:
    """The positions of one cell table or of the events, and what a message must say about them."""

    weighted: pd.DataFrame
    subject: str
    titles: dict[str, list[str]]  # the columns of each role
    keys: PositionKeys

    def as_written(self) -> ZoneShares:
        return ZoneShares.of(self.weighted)

    def once_swapped(self) -> ZoneShares:
        return ZoneShares.of(self.weighted.rename(columns={"lat": "lon", "lon": "lat"}))


class Survey(NamedTuple):
    shares: ZoneShares | None  # None if no event can be placed
    sources: list[PositionSource]


def survey(input: Input, event_files: Sequence[File], cell_files: Sequence[File]) -> Survey:
    """Events are read only if the antennas leave the answer open, and only at a glance if a zone is set."""
    tables = read_cell_rows(cell_files, cell_layout(input, len(OPENCELLID)), input)
    sources = [_antenna_source(table) for table in tables if len(table.rows)]
    antennas = ZoneShares.of(pd.concat([source.weighted for source in sources])) if sources else None
    if antennas and _antennas_suffice(antennas, input.timezone):
        return Survey(antennas, sources)

    read = glance_at_events if input.timezone else sample_events
    sample = read(event_files, input, count_cells=antennas is not None)
    fixes = _event_source(sample)
    if len(fixes.weighted):
        sources.append(fixes)
    events = pd.concat([fixes.weighted, _used_cells(sample, tables, cell_files, input)])
    if len(events):
        return Survey(ZoneShares.of(events), sources)
    if antennas and antennas.clear_zone():
        return Survey(antennas, sources)
    return Survey(None, sources)


def _positions(weighted: pd.DataFrame) -> Positions:
    return Positions(lat=weighted["lat"].to_numpy(float), lon=weighted["lon"].to_numpy(float))


def _antenna_source(table: CellRows) -> PositionSource:
    weighted = table.rows[["lat", "lon"]].assign(weight=1)
    return PositionSource(
        weighted=weighted, subject=f"the antennas of {table.file}", titles=table.titles, keys=CELL_KEYS
    )


def _event_source(sample: EventSample) -> PositionSource:
    weighted = sample.positions[~find_placeholders(_positions(sample.positions))]
    return PositionSource(weighted=_without_lone(weighted), subject="the events", titles=sample.titles, keys=EVENT_KEYS)


def _without_lone(weighted: pd.DataFrame) -> pd.DataFrame:
    """A zone in which all the events are at one position has no say: people move, and placeholders do not."""
    zones = pd.Series(time_zones_at(_positions(weighted)))
    has_company = zones.duplicated(keep=False).to_numpy()
    return weighted[has_company] if has_company.sum() >= FEWEST_POSITIONS else weighted


def _antennas_suffice(shares: ZoneShares, set_zone: str | None) -> bool:
    """Whether it makes no difference which of the cells the events use."""
    if shares.largest is None or set_zone in UTC_NAMES:
        return True
    has_one_clock = all(same_clock(shares.largest, zone) for zone in shares.on_land)
    if set_zone:
        return has_one_clock or shares.under(set_zone) >= CLEAR_SHARE * shares.land
    return has_one_clock and shares.on_land[shares.largest] >= CLEAR_SHARE * shares.land


def _used_cells(sample: EventSample, tables: list[CellRows], files: Sequence[File], input: Input) -> pd.DataFrame:
    """The cells that events name, weighted by those events. A cell with several positions shares them out."""
    key_parts = sample.key_parts()
    if key_parts is None:
        return sample.positions.head(0)
    key_columns = {len(table.titles["cell"]) for table in tables if table.titles}
    if key_columns - {1, key_parts}:  # a key of several columns must be cut to the length of the events' ids
        tables = read_cell_rows(files, cell_layout(input, key_parts), input)
    antennas = pd.concat([table.rows[["cell", "lat", "lon"]] for table in tables])
    used = antennas.merge(sample.cells, on="cell").drop_duplicates().sort_values(["cell", "lat", "lon"])
    positions_of_cell = used.groupby("cell")["cell"].transform("size")
    return used[["lat", "lon"]].assign(weight=used["weight"] / positions_of_cell)

"""The time zone of the records: found from where they lie, or checked against it.

A *spread* is a frame of `lat, lon, weight`, where a weight counts antennas or events.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.places.crs import Positions
from mobility_core.places.time_zones import AT_SEA, same_clock, time_zones_at
from mobility_core.records.cells import Antennas, read_antennas
from mobility_core.records.event_sample import EventSample, glance_at_events, sample_events
from mobility_core.records.layouts import OPENCELLID, cell_layout
from mobility_core.records.misplaced import find_placeholders
from mobility_core.records.positions import CELL_KEYS, EVENT_KEYS, PositionKeys
from mobility_core.records.settings import Input
from mobility_core.records.sources import File

log = logging.getLogger(__name__)

CLEAR_SHARE = 0.9
"""The records lie under a clock if this share of those on land does."""
LEAST_LAND_SHARE = 0.5
"""With less of them on land, the records lie at sea."""
FITTING_SHARE = 0.75
"""Positions are not suspected of being swapped if this share of them all lies on land, under the right clock."""
BETTER_FIT = 0.25
"""They are taken to be swapped if that share grows by this much once they are exchanged, and is then over half."""
FEWEST_POSITIONS = 10
"""It takes this many positions to outweigh a lone one in another zone, however many events that has."""
UTC_NAMES = ("UTC", "Etc/UTC", "UCT", "Etc/UCT", "Universal", "Etc/Universal", "Zulu", "Etc/Zulu")
_LISTED_ZONES = 4


@dataclass(frozen=True)
class _ZoneShares:
    """How a spread is divided among the time zones."""

    on_land: dict[str, float]  # the share of the whole in each zone, the largest first

    @classmethod
    def of(cls, spread: pd.DataFrame) -> Self:
        weights = spread["weight"].groupby(time_zones_at(_positions(spread))).sum()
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
class _Placed:
    """A spread, and what a message must say of where it comes from."""

    spread: pd.DataFrame
    subject: str
    titles: dict[str, list[str]]  # the columns of each role
    keys: PositionKeys


def settle_timezone(input: Input, event_files: Sequence[File], cell_files: Sequence[File]) -> Input:
    """The settings with a time zone: the one that is set, or else the one in which the records lie.

    Raises `DataError` if that cannot be told, or if latitude and longitude seem to be swapped throughout a table.
    If no event can be placed, the zone is UTC, so that reading goes on and reports what is wrong with the events.
    """
    shares, sources = _survey(input, event_files, cell_files)
    if input.timezone:
        _check_set_zone(input.timezone, shares, sources)
        return input
    found = _find_zone(shares, sources) if shares else "UTC"
    return input.model_copy(update={"timezone": found})


def _survey(
    input: Input, event_files: Sequence[File], cell_files: Sequence[File]
) -> tuple[_ZoneShares | None, list[_Placed]]:
    """Where the records lie, if anywhere, and the tables that say so. Events are read only if they can change that."""
    tables = read_antennas(cell_files, cell_layout(input, len(OPENCELLID)), input)
    sources = [_placed_antennas(table) for table in tables if len(table.rows)]
    antennas = _ZoneShares.of(pd.concat([source.spread for source in sources])) if sources else None
    if antennas and _antennas_suffice(antennas, input.timezone):
        return antennas, sources

    read = glance_at_events if input.timezone else sample_events
    sample = read(event_files, input, count_cells=antennas is not None)
    fixes = _placed_fixes(sample)
    if len(fixes.spread):
        sources.append(fixes)
    events = pd.concat([fixes.spread, _used_cells(sample, tables, cell_files, input)])
    if len(events):
        return _ZoneShares.of(events), sources
    if antennas and antennas.clear_zone():
        return antennas, sources
    return None, sources


def _positions(spread: pd.DataFrame) -> Positions:
    return Positions(lat=spread["lat"].to_numpy(float), lon=spread["lon"].to_numpy(float))


def _placed_antennas(table: Antennas) -> _Placed:
    spread = table.rows[["lat", "lon"]].assign(weight=1)
    return _Placed(spread=spread, subject=f"the antennas of {table.file}", titles=table.titles, keys=CELL_KEYS)


def _placed_fixes(sample: EventSample) -> _Placed:
    spread = sample.positions[~find_placeholders(_positions(sample.positions))]
    return _Placed(spread=_without_lone(spread), subject="the events", titles=sample.titles, keys=EVENT_KEYS)


def _without_lone(spread: pd.DataFrame) -> pd.DataFrame:
    """A zone in which all the events are at one position has no say: people move, and placeholders do not."""
    zones = pd.Series(time_zones_at(_positions(spread)))
    has_company = zones.duplicated(keep=False).to_numpy()
    return spread[has_company] if has_company.sum() >= FEWEST_POSITIONS else spread


def _antennas_suffice(shares: _ZoneShares, set_zone: str | None) -> bool:
    """Whether it makes no difference which of the cells the events use."""
    if shares.largest is None or set_zone in UTC_NAMES:
        return True
    has_one_clock = all(same_clock(shares.largest, zone) for zone in shares.on_land)
    if set_zone:
        return has_one_clock or shares.under(set_zone) >= CLEAR_SHARE * shares.land
    return has_one_clock and shares.on_land[shares.largest] >= CLEAR_SHARE * shares.land


def _used_cells(sample: EventSample, tables: list[Antennas], files: Sequence[File], input: Input) -> pd.DataFrame:
    """The spread of the events that name a known cell. A cell with several positions shares its events among them."""
    key_parts = sample.key_parts()
    if key_parts is None:
        return sample.positions.head(0)
    if any(len(table.titles.get("cell", ())) not in (1, key_parts) for table in tables):
        tables = read_antennas(files, cell_layout(input, key_parts), input)
    antennas = pd.concat([table.rows[["cell", "lat", "lon"]] for table in tables])
    used = antennas.merge(sample.cells, on="cell").drop_duplicates().sort_values(["cell", "lat", "lon"])
    positions_of_cell = used.groupby("cell")["cell"].transform("size")
    return used[["lat", "lon"]].assign(weight=used["weight"] / positions_of_cell)


def _find_zone(shares: _ZoneShares, sources: list[_Placed]) -> str:
    zone = shares.clear_zone()
    for source in sources:
        _refuse_if_swapped(source, _zone_once_swapped(source) or zone)
    if zone:
        return zone
    if shares.is_at_sea:
        raise DataError(
            "The time zone cannot be told from where the records lie, because most of them lie at sea. "
            "Check the coordinates. If they are right, set input.timezone, for example to Europe/Rome or UTC."
        )
    largest = list(shares.on_land.items())[:_LISTED_ZONES]
    listed = ", ".join(f"{zone} ({share:.0%})" for zone, share in largest)
    raise DataError(
        f"The records lie in time zones with different clocks: {listed}. "
        "Set input.timezone to the one that their local times and days should follow."
    )


def _zone_once_swapped(source: _Placed) -> str | None:
    """For positions of which too many lie at sea: the zone in which they would lie the other way round, if any."""
    if _ZoneShares.of(source.spread).land >= FITTING_SHARE:
        return None
    return _ZoneShares.of(_swapped(source.spread)).clear_zone()


def _check_set_zone(zone: str, shares: _ZoneShares | None, sources: list[_Placed]) -> None:
    """UTC is right anywhere, so it says nothing of where the positions should lie."""
    if zone in UTC_NAMES:
        for source in sources:
            if swapped_zone := _zone_once_swapped(source):
                log.warning("%s", _swap_message(source, swapped_zone, "If they are right, nothing needs doing."))
        return
    for source in sources:
        _refuse_if_swapped(source, zone)
    found = shares.clear_zone() if shares else None
    if found and not same_clock(found, zone):
        log.warning(
            "input.timezone is %s, but the records lie in %s, which has another clock. Unless that is meant, set "
            "input.timezone to %s.",
            zone,
            found,
            found,
        )


def _swapped(spread: pd.DataFrame) -> pd.DataFrame:
    return spread.rename(columns={"lat": "lon", "lon": "lat"})


def _refuse_if_swapped(source: _Placed, zone: str | None) -> None:
    """A zone is too weak a reason to swap coordinates, but it is reason enough to ask."""
    if zone is None:
        return
    written = _ZoneShares.of(source.spread)
    if written.under(zone) >= FITTING_SHARE:
        return
    swapped_share = _ZoneShares.of(_swapped(source.spread)).under(zone)
    if swapped_share > 0.5 and swapped_share >= written.under(zone) + BETTER_FIT:
        own_zone = "UTC" if written.largest is None or same_clock(written.largest, zone) else written.largest
        otherwise = f"If they are right as they are, set input.timezone to their zone, such as {own_zone}."
        raise DataError(_swap_message(source, zone, otherwise))


def _swap_message(source: _Placed, zone: str, otherwise: str) -> str:
    written = _ZoneShares.of(source.spread)
    where = "mostly at sea" if written.is_at_sea else f"in and around {written.largest}"
    if "lat" in source.titles and source.titles["lat"] != source.titles["lon"]:
        [lat] = source.titles["lat"]
        [lon] = source.titles["lon"]
        key = source.keys.columns
        remedy = f"set {key}.lat to {lon.strip()} and {key}.lon to {lat.strip()}, or exchange the two in the file"
    else:
        remedy = "export the points again with the longitude first"
    return (
        f"As written, {source.subject} lie {where}, but with latitude and longitude exchanged they fit {zone}. "
        f"If the two are swapped, {remedy}. {otherwise}"
    )

"""The time zone of the records: found from where they lie, or checked against it."""

import logging
from collections.abc import Sequence

from mobility_core.errors import DataError
from mobility_core.places.time_zones import same_clock
from mobility_core.records.settings import Input
from mobility_core.records.sources import File
from mobility_core.records.survey import UTC_NAMES, PositionSource, ZoneShares, survey

log = logging.getLogger(__name__)

FITTING_SHARE = 0.75
"""Positions are not suspected of being swapped if this share of them all lies on land, under the right clock."""
BETTER_FIT = 0.25
"""They are taken to be swapped if that share grows by this much once they are exchanged, and is then over half."""
_LISTED_ZONES = 4


def settle_timezone(input: Input, event_files: Sequence[File], cell_files: Sequence[File]) -> Input:
    """The settings with a time zone: the one that is set, or else the one in which the records lie.

    Raises `DataError` if that cannot be told, or if latitude and longitude seem to be swapped throughout a table.
    If no event can be placed, the zone is UTC, so that reading goes on and reports what is wrong with the events.
    """
    shares, sources = survey(input, event_files, cell_files)
    if input.timezone:
        _check_set_zone(input.timezone, shares, sources)
        return input
    found = _find_zone(shares, sources) if shares else "UTC"
    return input.model_copy(update={"timezone": found})


def _find_zone(shares: ZoneShares, sources: list[PositionSource]) -> str:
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


def _zone_once_swapped(source: PositionSource) -> str | None:
    """For positions of which too many lie at sea: the zone in which they would lie the other way round, if any."""
    if source.as_written().land >= FITTING_SHARE:
        return None
    return source.once_swapped().clear_zone()


def _check_set_zone(zone: str, shares: ZoneShares | None, sources: list[PositionSource]) -> None:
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
            "input.timezone is %(set)s, but the records lie in %(found)s, which has another clock. Unless that is "
            "meant, set input.timezone to %(found)s.",
            {"set": zone, "found": found},
        )


def _refuse_if_swapped(source: PositionSource, zone: str | None) -> None:
    """A zone is too weak a reason to swap coordinates, but it is reason enough to ask."""
    if zone is None:
        return
    written = source.as_written()
    if written.under(zone) >= FITTING_SHARE:
        return
    swapped_share = source.once_swapped().under(zone)
    if swapped_share > 0.5 and swapped_share >= written.under(zone) + BETTER_FIT:
        accepted_zone = written.largest
        if accepted_zone is None or same_clock(accepted_zone, zone):
            accepted_zone = "UTC"
        otherwise = f"If they are right as they are, set input.timezone, for example to {accepted_zone}."
        raise DataError(_swap_message(source, zone, otherwise))


def _swap_message(source: PositionSource, zone: str, otherwise: str) -> str:
    written = source.as_written()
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

"""Observed statistics of raw records, as frames."""

import logging
from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

import pandas as pd

from mobility_core.api.tables import TableLike, ZonesLike, as_sources, as_zones
from mobility_core.errors import SettingsError
from mobility_core.files import scratch_folder
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.snapshots import Snapshot, parse_records
from mobility_core.settings import Settings
from mobility_core.statistics import publishing
from mobility_core.statistics.counting import Rules
from mobility_core.statistics.output import without_geometry
from mobility_core.statistics.periods import Dates
from mobility_core.statistics.places import Places
from mobility_core.statistics.settings import Statistics

log = logging.getLogger(__name__)


class StatsWithFlows(NamedTuple):
    visitors: pd.DataFrame  # by location or zone
    flows: pd.DataFrame  # between them


def stats(
    events: TableLike,
    cells: TableLike | None = None,
    by: str = "day",
    by_group: bool = False,
    zones: ZonesLike | None = None,
    *,
    zone_name: str | None = None,
    flows: bool = False,
    start: date | str | None = None,
    end: date | str | None = None,
    statistics: Mapping[str, Any] | None = None,
    **settings: Any,
) -> pd.DataFrame | StatsWithFlows:
    """Visitors, nights and same-day visits by `day`, `week` or `month`, for locations or for `zones`.

    With `flows`, the result is two frames. `start` and `end` are the first and the last date. `statistics`, less
    its zones, and the `settings` are blocks of `params.yaml`. The result's `attrs` hold `notes` for its reader.
    """
    parsed = Settings.parse(settings)
    checked = Statistics.parse(statistics, prefix="statistics")
    period = publishing.check_period(by)
    dates = Dates.parse(start, end)
    if zone_name is not None and zones is None:
        raise SettingsError("A zone name was given without zones. Give the zones too.")
    with (
        as_zones(zones) as zone_source,
        as_sources(events) as event_sources,
        as_sources(cells) as cell_sources,
        scratch_folder("statistics") as work,
    ):
        places = None if zone_source is None else Places.of_zones(zone_source, zone_name)
        records = parse_records([Snapshot("input", event_sources, cell_sources)], parsed.input, parsed.clean, work)
        parsed_events = ParsedEvents.of(records, parsed.clean)
        places = places or Places.of_events(parsed_events, parsed.discretize, work)
        rules = Rules(places, checked, parsed.visitors, parsed.privacy.min_count)
        published = publishing.statistics(
            parsed_events, rules, period, dates, by_group=by_group, with_flows=flows, scratch=work
        )
    for note in published.notes:
        log.info(note)
    visitors = without_geometry(published.visitors)
    visitors.attrs = {"notes": published.notes}
    return visitors if published.flows is None else StatsWithFlows(visitors, without_geometry(published.flows))

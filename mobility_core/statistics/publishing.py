"""Statistics from start to end: count the events, and publish the tables."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mobility_core.errors import DataError, SettingsError
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.statistics import notes
from mobility_core.statistics.counting import Counts, Rules, count
from mobility_core.statistics.periods import PERIODS, Dates, Period
from mobility_core.statistics.provisional import Coverage
from mobility_core.statistics.tables import Publisher
from mobility_core.statistics.tally import Breakdown


@dataclass(frozen=True, eq=False)
class StatisticsTables:
    """Both tables have a column `geometry` of GeoJSON text, where a point of `lat` and `lon` would not do."""

    visitors: pd.DataFrame
    flows: pd.DataFrame | None
    notes: list[str]  # what a reader of the tables should know, in sentences

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [self.visitors] if self.flows is None else [self.visitors, self.flows]

    @property
    def summary(self) -> str:
        periods = self.visitors.drop_duplicates("date")
        if periods.empty:
            return "It has no rows."
        dates = f"{periods['date'].min():%Y-%m-%d} to {periods['date'].max():%Y-%m-%d}"
        provisional = f"Provisional periods: {periods['provisional'].sum():,} of {len(periods):,}."
        return f"It counts {periods['unit'].iloc[0]}, in {len(self.visitors):,} rows dated {dates}. {provisional}"


def statistics(
    events: ParsedEvents, rules: Rules, period: Period, dates: Dates, *, by_group: bool, with_flows: bool, scratch: Path
) -> StatisticsTables:
    """For the whole periods that the dates touch. Working files go under `scratch`."""
    dates = dates.whole(period)
    has_factors = rules.statistics.people_per_device is not None
    counts = count(events, rules, Breakdown(dates, [period], by_group or has_factors), with_flows, scratch)
    if events.unparsed is not None:
        _require_usable_rows(counts, events)
    _require_records_in(dates, counts)
    return publish_counts(counts, events, rules, period, dates, by_group=by_group)


def check_period(by: str) -> Period:
    for period in PERIODS:
        if by == period:
            return period
    raise SettingsError(f"Statistics are by {', '.join(PERIODS)}, and not by {by!r}.")


def publish_counts(
    counts: Counts, events: ParsedEvents, rules: Rules, period: Period, dates: Dates, *, by_group: bool
) -> StatisticsTables:
    coverage = Coverage(counts.events_by_date, rules)
    publisher = Publisher(rules, period, dates, by_group, coverage, events.input.group_codes)
    visitors = publisher.visitors(counts.visitors)
    sentences = [
        *notes.on_unusable_rows(counts),
        *notes.on_long_stays(counts.long_stays, rules),
        *notes.on_coverage(coverage, dates, rules),
        *notes.on_groups(counts, rules, events.input.group_codes),
        *notes.on_places(visitors, rules),
    ]
    flows = None if counts.flows is None else publisher.flows(counts.flows)
    return StatisticsTables(visitors=visitors, flows=flows, notes=sentences)


def _require_usable_rows(counts: Counts, events: ParsedEvents) -> None:
    unusable = notes.unusable_rows(counts).total()
    if unusable <= events.clean.max_rejected_share * (unusable + counts.clean_events):
        return
    [rejected] = notes.on_unusable_rows(counts)
    has_no_cells = events.cells.empty and counts.rejected["unknown_cell"]
    remedy = "Give a cell table" if has_no_cells else "Check the cell table, and the settings under input"
    raise DataError(f"{rejected} That is over clean.max_rejected_share, so the figures would be too low. {remedy}.")


def _require_records_in(dates: Dates, counts: Counts) -> None:
    if counts.events_by_date.empty:
        raise DataError("There is no usable event to count. Check the files, and visitors.exclude_groups.")
    recorded = Dates(first=counts.events_by_date.index.min(), last=counts.events_by_date.index.max())
    if not recorded.touches(dates):
        raise DataError(f"There is no usable event on those dates. The records are of {recorded}.")

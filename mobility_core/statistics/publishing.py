"""Statistics from start to end: count the events, and publish the tables."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.errors import DataError, SettingsError
from mobility_core.privacy import count_in_words
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.validation import UNUSABLE
from mobility_core.statistics.counting import Counts, Rules, count
from mobility_core.statistics.periods import PERIODS, Dates, Period, as_timestamps
from mobility_core.statistics.provisional import Coverage
from mobility_core.statistics.tables import Publisher
from mobility_core.statistics.tally import Breakdown

_LISTED_DATES = 10  # the most that a note names


@dataclass(frozen=True, eq=False)
class Published:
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
) -> Published:
    """For the whole periods that the dates touch. Working files go under `scratch`."""
    dates = dates.whole(period)
    has_factors = rules.statistics.people_per_device is not None
    counts = count(events, rules, Breakdown(dates, [period], by_group or has_factors), with_flows, scratch)
    if events.unparsed is not None:
        _require_usable_rows(counts, events.clean.max_rejected_share)
    if not dates.holds(counts.events_by_date.index.to_numpy()).any():
        raise DataError("There is no usable event to count. Check the dates, the files and the cell table.")
    return publish_counts(counts, rules, period, dates, by_group, events)


def check_period(by: str) -> Period:
    for period in PERIODS:
        if by == period:
            return period
    raise SettingsError(f"Statistics are by {', '.join(PERIODS)}, and not by {by!r}.")


def publish_counts(
    counts: Counts, rules: Rules, period: Period, dates: Dates, by_group: bool, events: ParsedEvents
) -> Published:
    coverage = Coverage(counts.events_by_date, rules.statistics.absence_hours)
    publisher = Publisher(rules, period, dates, by_group, coverage, events.input.group_codes)
    visitors = publisher.visitors(counts.visitors)
    notes = [
        *_on_unusable_rows(counts),
        *_on_long_stays(counts.long_stays, rules),
        *_on_dates("No records", coverage.missing[dates.holds(coverage.missing)]),
        *_on_dates("Far fewer records than usual", coverage.collapsed[dates.holds(coverage.collapsed)]),
        *_on_places(visitors, rules),
    ]
    return Published(visitors, flows=None if counts.flows is None else publisher.flows(counts.flows), notes=notes)


def _require_usable_rows(counts: Counts, max_rejected_share: float) -> None:
    unusable = _unusable(counts)
    if unusable.total() > max_rejected_share * (unusable.total() + counts.events_by_date.sum()):
        raise DataError(
            f"{_on_unusable_rows(counts)[0]} That is over clean.max_rejected_share, so the figures would be too low. "
            "Check the cell table, and the settings under input."
        )


def _unusable(counts: Counts) -> Counter[str]:
    return Counter({reason: counts.rejected[reason] for reason in UNUSABLE if counts.rejected[reason]})


def _on_unusable_rows(counts: Counts) -> list[str]:
    unusable = _unusable(counts)
    if not unusable:
        return []
    reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in unusable.most_common())
    return [f"Beside {counts.events_by_date.sum():,} clean events, some rows cannot be used: {reasons}."]


def _on_long_stays(stays: int, rules: Rules) -> list[str]:
    if not stays:
        return []
    number = count_in_words(stays, rules.min_count)
    return [f"Stays of over {rules.visitors.max_stay_days:g} days, left out as residents' or machines': {number}."]


def _on_dates(fault: str, dates: Ints) -> list[str]:
    if not len(dates):
        return []
    listed = ", ".join(as_timestamps(dates[:_LISTED_DATES]).strftime("%Y-%m-%d"))
    more = f" and {len(dates) - _LISTED_DATES:,} more dates" if len(dates) > _LISTED_DATES else ""
    return [f"{fault} on {listed}{more}. Those dates and the ones around them are marked as provisional."]


def _on_places(visitors: pd.DataFrame, rules: Rules) -> list[str]:
    if visitors["lat"].notna().any():
        return []
    remedy = "Count by longer periods or larger zones"
    if rules.places.kind == "zone":
        remedy += ", and check that the zones lie where the antennas are"
    return [f"No {rules.places.kind} has enough visitors for privacy.min_count ({rules.min_count}). {remedy}."]

"""Daily and monthly tables that are kept current. Only a month whose events or rules have changed is counted again."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.files import atomic_write, remove
from mobility_core.hashing import digest
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.weeks import placed_file_keys
from mobility_core.source_code import fingerprint
from mobility_core.statistics.counting import Counts, Rules, count
from mobility_core.statistics.periods import Dates, Period, first_date
from mobility_core.statistics.publishing import StatisticsTables, publish_counts
from mobility_core.statistics.tally import Breakdown
from mobility_core.units import HOURS_PER_DAY

_PERIODS: tuple[Period, ...] = ("day", "month")
_VISITORS_FILE = "visitors.parquet"
_EVENTS_FILE = "events.parquet"


def current_tables(events: ParsedEvents, rules: Rules, cache: Path) -> dict[Period, StatisticsTables]:
    """By group. `cache` has a folder of counts for each month, named by a hash of all that they follow from."""
    cache.mkdir(parents=True, exist_ok=True)
    folders = {month: cache / key for month, key in _month_keys(events, rules).items()}
    is_counted = {month: folder.is_dir() for month, folder in folders.items()}
    for are_counted, months in groupby(folders, is_counted.get):
        if not are_counted:
            _count_months({month: folders[month] for month in months}, events, rules, cache)
    for folder in set(cache.iterdir()) - set(folders.values()):
        remove(folder)

    counts = Counts(
        visitors=pd.concat(pd.read_parquet(folder / _VISITORS_FILE) for folder in folders.values()),
        flows=None,
        events_by_date=pd.concat(pd.read_parquet(folder / _EVENTS_FILE) for folder in folders.values())["events"],
        long_stays=0,  # a stay may span several months, so it is counted by `statistics` alone
        rejected=Counter(),  # the gate has judged them
        clean_events=0,
    )
    return {period: publish_counts(counts, events, rules, period, Dates(), by_group=True) for period in _PERIODS}


def _month_keys(events: ParsedEvents, rules: Rules) -> dict[Dates, str]:
    """For each month that may have an event or a night, in order."""
    utc_dates = np.unique(np.concatenate([file.days for file in events.files]))
    absence_days = int(rules.statistics.absence_hours // HOURS_PER_DAY) + 1
    near_dates = utc_dates[:, None] + np.arange(-1, absence_days + 1)
    months = [Dates(first, first).whole("month") for first in np.unique(first_date(near_dates.ravel(), "month"))]
    common = digest(
        rules.places.outline,
        rules.statistics.model_dump_json(exclude={"people_per_device"}),
        rules.visitors.model_dump_json(include={"max_stay_days", "exclude_groups"}),
        repr([rules.min_count, events.input.zone, events.input.group_codes, events.clean, events.placeholders]),
        events.forgotten.version,
        fingerprint(f"{__name__}.{current_tables.__name__}"),
    )
    file_keys = placed_file_keys(events.files, events.cells)
    keys = {}
    for month in months:
        needed = rules.events_needed(month)
        near_files = [key for key, file in zip(file_keys, events.files, strict=True) if file.rows_around(needed)]
        keys[month] = digest(common, repr(month), *near_files)
    return keys


def _count_months(folders: Mapping[Dates, Path], events: ParsedEvents, rules: Rules, scratch: Path) -> None:
    """Months that follow one another are counted in one pass."""
    dates = Dates(first=min(folders).first, last=max(folders).last)
    counts = count(events, rules, Breakdown(dates, _PERIODS, by_group=True), with_flows=False, scratch=scratch)
    events_by_date = counts.events_by_date.to_frame("events")
    for month, folder in folders.items():
        with atomic_write(folder) as draft:
            draft.mkdir()
            counts.visitors[month.holds(counts.visitors["date"].to_numpy())].to_parquet(draft / _VISITORS_FILE)
            events_by_date[month.holds(events_by_date.index.to_numpy())].to_parquet(draft / _EVENTS_FILE)

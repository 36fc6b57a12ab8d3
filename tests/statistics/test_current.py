"""The tables that are kept current equal those counted afresh, and cost only the months that have changed."""

import numpy as np
import pandas as pd
import pytest

from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import Snapshot
from mobility_core.records.store import EventStore
from mobility_core.statistics import current
from mobility_core.statistics.counting import Rules
from mobility_core.statistics.periods import Dates, as_timestamps
from mobility_core.statistics.places import Places
from mobility_core.statistics.publishing import statistics
from mobility_core.statistics.settings import Statistics
from mobility_core.traces.settings import Visitors
from tests.statistics.diaries import PLACES, records

MONTHS = range(1, 6)


@pytest.fixture
def snapshots(tmp_path):
    """One for each month. Stays cross the months' ends, and some are too long."""
    random = np.random.default_rng(0)
    diary = {}
    for user in range(150):
        hours = random.integers(24 * 130) + np.cumsum(random.integers(1, 40, random.integers(1, 25)))
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours[hours < 24 * 150], unit="h")
        diary[f"{user} {'DE' if user % 2 else 'FR'}"] = [
            f"{time:%m-%d %H:%M} {random.choice(list(PLACES))}" for time in times
        ]
    events, cells = records(diary)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    for month in MONTHS:
        events[events["timestamp"].str[5:7].astype(int) == month].to_csv(tmp_path / f"{month}.csv", index=False)
    return [Snapshot(str(month), [tmp_path / f"{month}.csv"], [tmp_path / "cells.csv"]) for month in MONTHS]


def test_only_the_months_near_new_events_are_counted_again(snapshots, tmp_path, monkeypatch):
    counted = []
    count = current.count

    def watched_count(events, rules, breakdown, **options):
        counted.append(tuple(as_timestamps(np.array(breakdown.dates)).strftime("%m-%d")))
        return count(events, rules, breakdown, **options)

    monkeypatch.setattr(current, "count", watched_count)
    _, cells = records({})

    def update(snapshots, locations=cells):
        with EventStore(tmp_path / "store").updating(snapshots, Input(timezone="Europe/Rome"), Clean()):
            pass
        events = EventStore(tmp_path / "store").events()
        rules = Rules(Places.of_locations(locations, 2), Statistics(), Visitors(), min_count=0)
        counted.clear()
        tables = current.current_tables(events, rules, tmp_path / "cache")
        for period, table in tables.items():
            afresh = statistics(events, rules, period, Dates(), by_group=True, with_flows=False, scratch=tmp_path)
            pd.testing.assert_frame_equal(table.visitors, afresh.visitors)
        return list(counted)

    assert len(update(snapshots[:4])) == 1
    [(first, _)] = update(snapshots)
    assert first == "04-01"
    assert update(snapshots, locations=cells[::-1]) == []  # the same locations, numbered otherwise
    [(_, last)] = update(snapshots[1:])
    assert last == "02-29"
    assert len(update(snapshots[1:], locations=cells[:3])) == 1

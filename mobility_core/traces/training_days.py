"""`training.days`: the latest days, to which training is limited."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.execution.shards import shard_files
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.signals import core_days
from mobility_core.units import MICROSECONDS_PER_SECOND

_DAY = pd.Timedelta(days=1)


def training_interval(days_summary: pd.DataFrame, timezone: str, days: int | None) -> Interval:
    """From the local midnight that leaves so many days. A few stray events long after the others are not the end."""
    events = days_summary.set_index("day")["events"]
    events = events[events > 0]
    if days is None or events.empty:
        return ALL_TIME
    last_day = core_days(events).max()
    while last_day + _DAY in events.index:
        last_day += _DAY
    if days > (last_day - events.index.min()).days:
        return ALL_TIME
    first_day = last_day - (days - 1) * _DAY
    midnight = first_day.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return Interval(start=int(midnight.timestamp()) * MICROSECONDS_PER_SECOND)


def cut_events(events: Path, interval: Interval) -> None:
    """Leave only the events of an interval in a folder of shards."""
    if interval == ALL_TIME:
        return
    for shard in shard_files(events):
        table = pq.ParquetFile(shard).read()
        pq.write_table(table.filter(interval.holds(table["time"].cast(pa.int64()).to_numpy())), shard)

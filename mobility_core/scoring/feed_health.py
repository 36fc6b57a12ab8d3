"""Whether a feed is late or has collapsed, so that its silence is not taken for an empty city.

A quiet day also has few events. So a feed has failed only if it is all but silent, or if it fell at a stroke.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Floats
from mobility_core.execution.sql import connect, parquet
from mobility_core.records import times
from mobility_core.scoring.moment import local_datetime, time_in_words
from mobility_core.units import DAYS_PER_WEEK

SILENT_SHARE = 0.03  # of the usual events
COLLAPSED_SHARE = 0.4  # of what the hour before the fall leads one to expect
MIN_MISSING_EVENTS = 50  # fewer can be missing by chance
MIN_EVENTS_FOR_A_FALL = 150  # in the hour before it, and expected in the hour after

_SLOT = 10 * times.MINUTE
_SLOTS_AN_HOUR = times.HOUR // _SLOT
_SLOTS_A_DAY = times.DAY // _SLOT
_MAX_DAYS = 15  # before the last event, which show what is usual
_MAX_SILENT_DAYS = 366  # a longer silence is looked at as if it were this long
_NIGHT_SHARE = 0.2  # of the mean. With no earlier day to compare with, no more is expected, as it may be night


@dataclass(frozen=True)
class FeedHealth:
    """Times are microseconds since 1970 in UTC."""

    first_time: int  # of the clean events
    whole_until: int  # the feed is as usual until then. It is the moment, unless the feed is late or has collapsed
    warning: str | None = None


class Failure(NamedTuple):
    slots: int  # how many of the latest it has lasted
    share: float  # of the expected events that came in them


def feed_health(shards: Sequence[Path], moment: int, timezone: str) -> FeedHealth | None:
    """Of clean events, none of which is after the moment. None if there are none."""
    with connect(shards[0].parent) as db:
        events = parquet(*shards)
        [(first_time, last_time)] = db.sql(f"SELECT epoch_us(min(time)), epoch_us(max(time)) FROM {events}").fetchall()
        if last_time is None:
            return None
        now = min(moment, last_time + _MAX_SILENT_DAYS * times.DAY)
        since = max(first_time, last_time - _MAX_DAYS * times.DAY)
        slots = db.sql(f"""
            SELECT ({now} - epoch_us(time)) // {_SLOT} AS age, count(*) AS events
            FROM {events} WHERE epoch_us(time) >= {since} GROUP BY age
        """).fetchnumpy()
    failure = find_failure(np.bincount(np.asarray(slots["age"]), np.asarray(slots["events"])).astype(float))
    if failure is None:
        return FeedHealth(first_time=first_time, whole_until=moment)

    whole_until = min(now - failure.slots * _SLOT, last_time)
    when = time_in_words(local_datetime(whole_until, timezone))
    if last_time - whole_until < _SLOT:
        whole_until = last_time
        warning = f"The feed is late: its last event is of {time_in_words(local_datetime(last_time, timezone))}."
    else:
        warning = f"The feed has collapsed: since {when} it has {failure.share:.0%} of its usual events."
    return FeedHealth(first_time=first_time, whole_until=whole_until, warning=warning)


def find_failure(events: Floats) -> Failure | None:
    """From the events in each slot, the latest first. Below, index i stands for the stretch of the slots 0 to i."""
    usual, has_earlier_day = _usual(events)
    seen = np.cumsum(events)
    expected = np.cumsum(usual)
    # With no earlier day, records that are rounded to the hour would seem to fail in between.
    is_long_enough = has_earlier_day | (np.arange(len(events)) >= _SLOTS_AN_HOUR)

    hour_before = _hour_before(seen)
    level = np.minimum(hour_before / np.maximum(_hour_before(expected), 1), 1)  # today may be quiet all along
    expected_after = level * _first_hour(expected)
    is_busy = (hour_before >= MIN_EVENTS_FOR_A_FALL) & (expected_after >= MIN_EVENTS_FOR_A_FALL)
    fall_share = COLLAPSED_SHARE if has_earlier_day else _NIGHT_SHARE * COLLAPSED_SHARE
    fell = is_busy & (_first_hour(seen) < fall_share * expected_after)

    failures = [
        _worst_stretch(seen, level * expected, COLLAPSED_SHARE, among=fell & is_long_enough),
        _worst_stretch(seen, expected, SILENT_SHARE, among=is_long_enough),
    ]
    return max(filter(None, failures), default=None)


def _worst_stretch(seen: Floats, expected: Floats, limit: float, among: Bools) -> Failure | None:
    """The stretch that lies farthest under the `limit`, a share of what is expected."""
    shortfall = np.where(among & (expected - seen >= MIN_MISSING_EVENTS), limit * expected - seen, 0)
    worst = int(shortfall.argmax())
    return Failure(slots=worst + 1, share=seen[worst] / expected[worst]) if shortfall[worst] > 0 else None


def _hour_before(totals: Floats) -> Floats:
    """From the total of each stretch, that of the hour before it began."""
    return np.append(totals, np.full(_SLOTS_AN_HOUR, totals[-1]))[_SLOTS_AN_HOUR:] - totals


def _first_hour(totals: Floats) -> Floats:
    """From the total of each stretch, that of its own first hour."""
    return totals - np.append(np.zeros(_SLOTS_AN_HOUR), totals)[: len(totals)]


def _usual(events: Floats) -> tuple[Floats, bool]:
    """The usual events of each slot, and whether an earlier day shows those of the latest.

    That is the median at its time of day, or the least on its weekday if that is less. The last day with events is
    left out, as the failure may lie in it.
    """
    latest_filled = int(np.flatnonzero(events)[0])
    day, slot_of_day = np.divmod(np.arange(len(events)), _SLOTS_A_DAY)
    slot_of_week = day % DAYS_PER_WEEK * _SLOTS_A_DAY + slot_of_day
    earlier = slice(latest_filled + _SLOTS_A_DAY, None)
    counts = pd.Series(events[earlier])
    by_time = counts.groupby(slot_of_day[earlier]).median().reindex(slot_of_day).to_numpy()
    by_weekday = counts.groupby(slot_of_week[earlier]).min().reindex(slot_of_week).to_numpy()
    usual = np.fmin(by_time, by_weekday)
    at_night = _NIGHT_SHARE * events[latest_filled:].mean()
    return np.where(np.isnan(usual), at_night, usual), not np.isnan(usual[0])

"""Whether a feed is late or has collapsed, so that its silence is not taken for an empty city."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.execution.sql import connect, parquet
from mobility_core.records import times
from mobility_core.scoring.moment import local_datetime, time_in_words

COLLAPSED_SHARE = 0.25  # of the usual events. A feed with fewer has collapsed
MIN_MISSING_EVENTS = 50  # fewer can be missing by chance
_SLOT = 10 * times.MINUTE
_SLOTS_A_DAY = times.DAY // _SLOT
_SLOTS_A_WEEK = 7 * _SLOTS_A_DAY
_MAX_DAYS = 14  # before the last event, which show what is usual
_MAX_SILENT_DAYS = 366  # a longer silence is looked at as if it were this long
# With no earlier day to compare with, a quiet night and records that are rounded to the hour must both pass.
_SHARE_OF_MEAN_AT_NIGHT = 0.2
_MIN_SLOTS_WITH_NO_EARLIER_DAY = 7


@dataclass(frozen=True)
class FeedHealth:
    """Times are microseconds since 1970 in UTC."""

    first_time: int  # of the clean events
    whole_until: int  # the feed is as usual until then. It is the moment, unless the feed is late or has collapsed
    warning: str | None = None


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
    events_by_age = np.bincount(np.asarray(slots["age"]), np.asarray(slots["events"])).astype(float)
    failed_slots, share = failed_stretch(events_by_age)
    if not failed_slots:
        return FeedHealth(first_time=first_time, whole_until=moment)

    whole_until = min(now - failed_slots * _SLOT, last_time)
    when = time_in_words(local_datetime(whole_until, timezone))
    if whole_until == last_time:
        warning = f"The feed is late: its last event is of {when}."
    else:
        warning = f"The feed has collapsed: since {when} it has {share:.0%} of its usual events."
    return FeedHealth(first_time=first_time, whole_until=whole_until, warning=warning)


def failed_stretch(events: Floats) -> tuple[int, float]:
    """How many of the latest slots have far too few events together, and their share of the usual ones.

    `events` has a count for each slot, the latest first. The stretch ends where its shortfall is greatest.
    """
    usual, has_earlier_day = _usual(events)
    slots = int(np.argmax(np.cumsum(COLLAPSED_SHARE * usual - events))) + 1
    seen = events[:slots].sum()
    expected = usual[:slots].sum()
    week_before = events[_SLOTS_A_WEEK : _SLOTS_A_WEEK + slots]
    if len(week_before) == slots <= _SLOTS_A_DAY:
        expected = min(expected, week_before.sum())  # a place may be quiet on one day of each week
    is_long_enough = has_earlier_day or slots >= _MIN_SLOTS_WITH_NO_EARLIER_DAY
    if is_long_enough and seen < COLLAPSED_SHARE * expected and expected - seen >= MIN_MISSING_EVENTS:
        return slots, seen / expected
    return 0, 1


def _usual(events: Floats) -> tuple[Floats, bool]:
    """Each slot's mean at that time of day, leaving out the last day with events, and whether it is known for now."""
    latest_filled = int(np.flatnonzero(events)[0])
    slot_of_day = np.arange(len(events)) % _SLOTS_A_DAY
    earlier = slice(latest_filled + _SLOTS_A_DAY, None)
    days = np.bincount(slot_of_day[earlier], minlength=_SLOTS_A_DAY)
    totals = np.bincount(slot_of_day[earlier], events[earlier], minlength=_SLOTS_A_DAY)
    at_night = _SHARE_OF_MEAN_AT_NIGHT * events[latest_filled:].mean()
    by_slot_of_day = np.where(days > 0, totals / np.maximum(days, 1), at_night)
    return by_slot_of_day[slot_of_day], bool(days[0])

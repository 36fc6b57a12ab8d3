"""Where a feed ends. That is not its last row, which may come from a device whose clock is ahead.

Such *strays* are few, and a gap parts them from the feed. The gap must be far longer than those between the feed's last
users, longer than the unit to which the feed rounds its times, and not the pause that the feed makes every night.
"""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.records import times
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.parsed_files import StoredFile, chunks_of, rows_by_hour
from mobility_core.records.row_times import last_times_by_user
from mobility_core.units import HOURS_PER_DAY

MAX_STRAY_SHARE = 0.01  # of the users of the last day may be strays, and always one
MIN_USERS = 10  # in the last day. Among fewer, nobody can be told to be a stray

_MIN_GAP = times.MINUTE
_LAST_USERS = 50  # whose last events give the feed's mean spacing
_GAP_IN_SPACINGS = 20
_ROUNDING_WITHIN = 6 * times.HOUR  # the least difference between the times of so long is the unit of rounding
_GAP_IN_UNITS = 1.5
_EARLIER_DAYS = 7  # that show a nightly pause
_PAUSE_SHARE = 0.1  # the most rows in a pause, as a share of those in the two hours after it

# Only the last rows are looked at: at least this share or this many, and those of the two days before them.
_TAIL_SHARE = 0.05
_TAIL_ROWS = 1_000_000
_TAIL_MARGIN = 2 * times.DAY


class FeedEnd(NamedTuple):
    time: int  # microseconds since 1970
    may_be_rounded: bool  # many users end at that instant, as they do if a feed rounds its times down


def feed_end(files: Sequence[StoredFile], before: int = ALL_TIME.stop) -> FeedEnd | None:
    """Among the rows `before` a time. None if there are none. It does not depend on how rows are divided into files.

    Rows that are dated in the future are strays however many they are, unless all are.
    """
    now = int(time.time() * times.SECOND)
    return _end_before(files, min(before, now)) or _end_before(files, before)


def end_among(last_times: Ints, hours: Counter[int]) -> FeedEnd:
    """The earliest that only strays come after, of the rising times at which each user was last seen.

    `hours` has the feed's rows by hour since 1970.
    """
    last = len(last_times) - 1
    candidates = range(max(last - _allowed_strays(len(last_times)), 0), last)
    end = next((candidate for candidate in candidates if _only_strays_follow(last_times, candidate, hours)), last)
    feed = last_times[: end + 1]
    users = _users_of_last_day(feed)
    users_at_end = np.count_nonzero(feed == feed[-1])
    may_be_rounded = users < MIN_USERS or users_at_end > _allowed_strays(users)
    return FeedEnd(time=int(feed[-1]), may_be_rounded=bool(may_be_rounded))


def _end_before(files: Sequence[StoredFile], before: int) -> FeedEnd | None:
    hours = Counter({hour: rows for hour, rows in rows_by_hour(files).items() if hour * times.HOUR < before})
    if not hours:
        return None
    latest_first = sorted(hours, reverse=True)
    rows_since = np.cumsum([hours[hour] for hour in latest_first])
    tail_rows = min(_TAIL_SHARE * hours.total(), _TAIL_ROWS)
    tail_start = latest_first[np.searchsorted(rows_since, tail_rows)] * times.HOUR - _TAIL_MARGIN
    last_times = last_times_by_user(chunks_of(files, Interval(start=tail_start, stop=before)))
    return end_among(np.sort(last_times), hours) if len(last_times) else None


def _only_strays_follow(last_times: Ints, end: int, hours: Counter[int]) -> bool:
    feed = last_times[: end + 1]
    gap = Interval(start=int(feed[-1]), stop=int(last_times[end + 1]))
    length = gap.stop - gap.start
    if length <= _MIN_GAP:
        return False
    users = _users_of_last_day(feed)
    strays = len(last_times) - len(feed)
    if users < MIN_USERS or strays > _allowed_strays(users):
        return False
    spacing = np.diff(feed[-min(_LAST_USERS, users) :]).mean()
    differences = np.diff(np.unique(feed[feed >= feed[-1] - _ROUNDING_WITHIN]))
    unit = differences.min() if len(differences) else 0
    is_long = length > _GAP_IN_SPACINGS * spacing and length > _GAP_IN_UNITS * unit
    return bool(is_long) and not _is_nightly_pause(gap, hours)


def _is_nightly_pause(gap: Interval, hours: Counter[int]) -> bool:
    """Whether, on the days before, the feed was all but silent in the hours of the gap, and then woke."""

    def earlier_rows(some_hours: range) -> int:
        days = range(1, _EARLIER_DAYS + 1)
        return sum(hours[hour - day * HOURS_PER_DAY] for hour in some_hours for day in days)

    waking_hour = gap.stop // times.HOUR
    pause = range(gap.start // times.HOUR + 2, waking_hour - 1)  # on other days it begins later, or ends earlier
    if not 0 < len(pause) < HOURS_PER_DAY:
        return False
    return earlier_rows(pause) < _PAUSE_SHARE * earlier_rows(range(waking_hour, waking_hour + 2))


def _users_of_last_day(feed: Ints) -> int:
    return len(feed) - int(np.searchsorted(feed, feed[-1] - times.DAY))


def _allowed_strays(users: int) -> int:
    return max(1, int(MAX_STRAY_SHARE * users))

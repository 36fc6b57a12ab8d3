"""Where a feed ends. That is not its last row, which may come from a device whose clock is ahead."""

from collections.abc import Sequence

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.records import times
from mobility_core.records.intervals import Interval
from mobility_core.records.parsed_files import StoredFile, chunks_of, rows_by_hour
from mobility_core.records.row_times import last_times_by_user
from mobility_core.scoring.moment import Moment

MAX_STRAY_SHARE = 0.01  # of the users of the last day may be strays, and always one
MIN_USERS = 10  # in the last day. Among fewer, nobody can be told to be a stray

# Strays are parted from the feed by a gap that is longer than each of these.
_MIN_GAP = times.MINUTE
_GAP_IN_SPACINGS = 20  # the mean time between the last events of the feed's last users,
_LAST_USERS = 50  # of whom so many are taken
_GAP_IN_RESOLUTIONS = 1.5  # the least time between two of those events, as a feed may round its times to the hour,
_RESOLUTION_WITHIN = 6 * times.HOUR  # among those in so long

# Only the last rows are looked at: at least this share or this many, and those of the two days before them.
_TAIL_SHARE = 0.05
_TAIL_ROWS = 1_000_000
_TAIL_MARGIN = 2 * times.DAY


def feed_end(files: Sequence[StoredFile]) -> Moment | None:
    """None if no row has a time. The result depends on the rows alone, and not on how they are divided into files."""
    hours = rows_by_hour(files)
    if not hours:
        return None
    tail_rows = min(_TAIL_SHARE * hours.total(), _TAIL_ROWS)
    latest_first = sorted(hours, reverse=True)
    rows_since = np.cumsum([hours[hour] for hour in latest_first])
    tail_start = latest_first[np.searchsorted(rows_since, tail_rows)] * times.HOUR
    last_times = last_times_by_user(chunks_of(files, Interval(start=tail_start - _TAIL_MARGIN)))
    return end_among(np.sort(last_times)) if len(last_times) else None


def end_among(last_times: Ints) -> Moment:
    """From the rising times at which each user was last seen: the earliest that only strays come after."""
    most_strays = _allowed_strays(len(last_times))
    end = len(last_times) - 1
    for candidate in range(max(end - most_strays, 0), end):
        if _only_strays_follow(last_times, candidate):
            end = candidate
            break
    feed = last_times[: end + 1]
    users_at_end = np.count_nonzero(feed == feed[-1])
    users = _users_of_last_day(feed)
    is_shared = users < MIN_USERS or users_at_end > _allowed_strays(users)
    return Moment(time=int(feed[-1]), opens_step=bool(is_shared))


def _only_strays_follow(last_times: Ints, end: int) -> bool:
    feed = last_times[: end + 1]
    gap = last_times[end + 1] - feed[-1]
    if gap <= _MIN_GAP:
        return False
    users = _users_of_last_day(feed)
    strays = len(last_times) - len(feed)
    if users < MIN_USERS or strays > _allowed_strays(users):
        return False
    spacing = np.diff(feed[-min(_LAST_USERS, users) :]).mean()
    steps = np.diff(np.unique(feed[feed >= feed[-1] - _RESOLUTION_WITHIN]))
    resolution = steps.min() if len(steps) else 0
    return bool(gap > _GAP_IN_SPACINGS * spacing and gap > _GAP_IN_RESOLUTIONS * resolution)


def _users_of_last_day(feed: Ints) -> int:
    return len(feed) - int(np.searchsorted(feed, feed[-1] - times.DAY))


def _allowed_strays(users: int) -> int:
    return max(1, int(MAX_STRAY_SHARE * users))

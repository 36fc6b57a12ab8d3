"""The columns of the summary tables that compare one time with another, and so show a feed that has changed.

Each is null where the records are too few to tell. Series by day are indexed by the local date.
"""

import numpy as np
import pandas as pd

STRAY_SHARE = 0.002  # of the events, at each end, may come from clocks that are far out
DAYS_AROUND = 15  # a day is compared with the median of this many days,
WEEKS_AROUND = 7  # and with that of the same weekday in this many weeks,
MIN_WEEKS = 3  # if there are at least these
MIN_USUAL_EVENTS = 20  # with fewer a day, a quiet day is chance
MIN_SHARE_OF_USUAL = 0.25  # a day with less has collapsed

EARLIER_DAYS = 7  # whose share of unknown cells a day's share is compared with
MIN_EVENTS_FOR_SHARE = 200  # a day

HALF_HOURS_AROUND = 4  # ids that end this shortly before a moment, or begin this shortly after it, are counted
MIN_IDS_AROUND = 10  # on each side of the moment

BUSY_SHARE = 0.01  # a cell is busy with this share of the events, or with more than the average cell has
MIN_UNKNOWN_USERS = 20  # of a busy cell
MIN_EVENTS_EXPECTED = 20  # at a cell's present rate, in the days before it was first unknown


def core_days(events: "pd.Series[int]") -> pd.DatetimeIndex:
    """Every date from the first to the last, leaving aside a few stray events at each end."""
    if events.empty:
        return pd.DatetimeIndex(events.index)
    share_by_evening = events.cumsum() / events.sum()
    share_by_morning = share_by_evening.shift(fill_value=0)
    days = events.index[(share_by_evening > STRAY_SHARE) & (share_by_morning < 1 - STRAY_SHARE)]
    return pd.date_range(days.min(), days.max())


def share_of_usual(events: "pd.Series[int]") -> "pd.Series[float]":
    """A day's events over those of the days around it, or of its weekday if that is quieter.

    The first and the last day are left out, as an export seldom covers them whole. So are days with no events.
    """
    events = events[events > 0]
    by_weekday = events.groupby(pd.DatetimeIndex(events.index).day_of_week)
    usual_on_weekday = by_weekday.transform(
        lambda days: days.rolling(WEEKS_AROUND, center=True, min_periods=MIN_WEEKS).median()
    )
    usual = events.rolling(DAYS_AROUND, center=True, min_periods=1).median().clip(upper=usual_on_weekday)
    shares = (events / usual).where(usual >= MIN_USUAL_EVENTS)
    return shares.iloc[1:-1]


def unknown_cell_rise(share: "pd.Series[float]", events: "pd.Series[int]") -> "pd.Series[float]":
    """How far a day's share of unknown cells lies above the median of the days before it."""
    share = share[events >= MIN_EVENTS_FOR_SHARE]
    earlier = share.shift().rolling(EARLIER_DAYS, min_periods=1).median()
    return share - earlier


def ids_carried_over(lasting_ids: pd.DataFrame, timezone: str) -> "pd.Series[float]":
    """For each day, the least share of ids that go on across a moment at which many others end and begin.

    `lasting_ids` counts the ids that are `first_seen` and `last_seen` in each half-hour. When ids are hashed anew,
    all end just before some moment and as many begin just after, so the share is 0. Day visitors leave in the evening
    and others come in the morning, which is not the same moment.
    """
    if lasting_ids.empty:
        return pd.Series(index=pd.DatetimeIndex([]), dtype=float)
    ids = lasting_ids.asfreq("30min", fill_value=0)
    # The moment of a row is the start of its half-hour.
    going_on = (ids["first_seen"] - ids["last_seen"]).cumsum().shift(fill_value=0)
    just_ended = ids["last_seen"].rolling(HALF_HOURS_AROUND, min_periods=1).sum().shift(fill_value=0)
    ahead = pd.api.indexers.FixedForwardWindowIndexer(window_size=HALF_HOURS_AROUND)
    just_begun = ids["first_seen"].rolling(ahead, min_periods=1).sum()
    replaced = just_ended.clip(upper=just_begun)

    shares = (going_on / (going_on + replaced))[replaced >= MIN_IDS_AROUND]
    local_times = pd.DatetimeIndex(shares.index).tz_convert(timezone).tz_localize(None)
    return shares.groupby(local_times.normalize()).min()


def busy_cells_turned_unknown(cells: pd.DataFrame, events_a_day: "pd.Series[int]") -> "pd.Series[pd.Timestamp]":
    """The day on which each cell was first unknown, if the cell is busy and was clearly not unknown before.

    That is so for a cell whose dates have run out, and for the new id of a cell that was renumbered.
    """
    events_before = np.append(0, events_a_day.cumsum())  # each day, and then after the last
    first = events_a_day.index.searchsorted(cells["first_unknown_day"], side="left")
    end = events_a_day.index.searchsorted(cells["last_unknown_day"], side="right")
    share = cells["unknown_events"] / (events_before[end] - events_before[first])

    average_share = 1 / max(len(cells), 1)
    is_busy = (share >= min(BUSY_SHARE, average_share)) & (cells["unknown_users"] >= MIN_UNKNOWN_USERS)
    is_sudden = share * events_before[first] >= MIN_EVENTS_EXPECTED
    return cells["first_unknown_day"].where(is_busy & is_sudden)

"""When phones leave a record: in bursts while they use roaming data, and seldom in between.

A party's devices share its days and stops, but each has its own bursts and calls. A visit is one device at one stop.
Times are in hours from the midnight that begins the day.
"""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges, run_starts
from mobility_core.records.simulator.itineraries import Stops
from mobility_core.records.simulator.parties import Days, Parties
from mobility_core.units import HOURS_PER_DAY

ACTIVITY_SHAPE = 3  # of the gamma distribution of how much a device is used, whose mean is 1

BURST_SHARE = 0.64  # of days, for a device of average activity
TRANSFER_BURST_FACTOR = 1.3  # maps and tickets keep a phone busy on the road
BURST_MIDDLE = 14.5  # the usual time of day of a burst's middle
BURST_MIDDLE_SPREAD = 1.5  # the standard deviation, in hours
BURST_HOURS = 13  # the mean length
BURST_HOURS_SHAPE = 9  # of the gamma distribution of that length
OVERNIGHT_SHARE = 0.01  # of days, when a phone stays on roaming data until the next evening

SESSION_HOURS = 0.8  # a data session is recorded this often
MAX_RECORD_DELAY_HOURS = 0.03  # by which each of those records is late
REGISTER_SHARE = 0.97  # of the places reached during a burst, where there is a record on arrival

CALL_GAP_HOURS = 4  # between calls and messages by day, for a device of average activity
NIGHT_END = 7  # the night lasts from midnight to this time
NIGHT_CALL_FACTOR = 0.15  # on the rate of calls and messages at night


class PhoneEvents(NamedTuple):
    """The records that devices leave, in no particular order."""

    device: Ints  # numbered through the parties
    stop: Ints  # an index into Stops
    hours: Floats


class _DeviceDays(NamedTuple):
    """A row for each day of each device, ordered by day."""

    day: Ints  # an index into Days
    device: Ints
    activity: Floats  # the device's


class _Bursts(NamedTuple):
    """A row for each row of _DeviceDays."""

    begin: Floats  # infinite on a day without a burst
    end: Floats
    uses_wifi: Bools  # at the lodging, where the burst then leaves no data sessions


class _VisitEvents(NamedTuple):
    """Records of one kind, a row each."""

    visit: Ints
    hours: Floats


def draw_events(parties: Parties, days: Days, stops: Stops, rng: np.random.Generator) -> PhoneEvents:
    """The data sessions, calls and first contacts of every device."""
    device_days = _device_days(parties, days, rng)
    bursts = _draw_bursts(days, device_days, rng)

    day_offsets = np.searchsorted(device_days.day, np.arange(len(days) + 1))
    stop, device_day = expand_ranges(day_offsets[stops.day], day_offsets[stops.day + 1])  # both (visits,)
    since = stops.since[stop]
    until = stops.until[stop]

    is_on_wifi = stops.is_overnight[stop] & bursts.uses_wifi[device_day]
    roaming_until = np.where(is_on_wifi, since, until)
    online_since = np.maximum(since, bursts.begin[device_day])
    online_until = np.minimum(roaming_until, bursts.end[device_day])
    calls_per_hour = np.sqrt(device_days.activity[device_day]) / CALL_GAP_HOURS
    kinds = [
        _draw_sessions(online_since, online_until, rng),
        _draw_calls(since, until, calls_per_hour, rng),
        _draw_first_contacts(days, stops, stop, rng),
    ]
    visit = np.concatenate([events.visit for events in kinds])
    hours = np.concatenate([events.hours for events in kinds])
    return PhoneEvents(device=device_days.device[device_day[visit]], stop=stop[visit], hours=hours)


def _device_days(parties: Parties, days: Days, rng: np.random.Generator) -> _DeviceDays:
    day, device = parties.devices(days.party)
    activity = rng.gamma(ACTIVITY_SHAPE, 1 / ACTIVITY_SHAPE, parties.size.sum())
    return _DeviceDays(day=day, device=device, activity=activity[device])


def _draw_bursts(days: Days, device_days: _DeviceDays, rng: np.random.Generator) -> _Bursts:
    count = len(device_days.day)
    transfer_factor = np.where(days.has_transfer, TRANSFER_BURST_FACTOR, 1)
    chance = BURST_SHARE * device_days.activity * transfer_factor[device_days.day]
    middle = rng.normal(BURST_MIDDLE, BURST_MIDDLE_SPREAD, count)
    length = rng.gamma(BURST_HOURS_SHAPE, BURST_HOURS / BURST_HOURS_SHAPE, count)
    has_burst = rng.random(count) < chance
    begin = np.where(has_burst, middle - length / 2, np.inf)
    end = middle + length / 2

    # Now and then a burst runs through the night, from one of a device's days into the next.
    by_device = np.argsort(device_days.device, kind="stable")
    has_next_day = np.diff(device_days.device[by_device]) == 0
    overnight = np.flatnonzero(has_next_day & (rng.random(count - 1) < OVERNIGHT_SHARE))
    day_before = by_device[overnight]
    day_after = by_device[overnight + 1]
    begin[day_before] = np.minimum(begin[day_before], middle[day_before])
    end[day_before] = HOURS_PER_DAY
    begin[day_after] = 0
    uses_wifi = np.ones(count, bool)
    uses_wifi[day_before] = False
    uses_wifi[day_after] = False
    return _Bursts(begin=begin, end=end, uses_wifi=uses_wifi)


def _draw_sessions(since: Floats, until: Floats, rng: np.random.Generator) -> _VisitEvents:
    """A record on arrival and at regular intervals while each visit is online. None where `since` is after `until`."""
    online = np.flatnonzero(since <= until)
    registers_on_arrival = rng.random(len(online)) <= REGISTER_SHARE
    first_number = np.where(registers_on_arrival, 0, 1)
    last_number = ((until[online] - since[online]) / SESSION_HOURS).astype(int)
    owner, number = expand_ranges(first_number, last_number + 1)
    visit = online[owner]
    hours = since[visit] + number * SESSION_HOURS + rng.uniform(0, MAX_RECORD_DELAY_HOURS, len(visit))
    return _VisitEvents(visit=visit, hours=np.minimum(hours, until[visit]))


def _draw_calls(since: Floats, until: Floats, per_hour: Floats, rng: np.random.Generator) -> _VisitEvents:
    """Calls and messages at random moments of each visit."""
    counts = rng.poisson((until - since) * per_hour)
    visit = np.repeat(np.arange(len(since)), counts)
    hours = rng.uniform(since[visit], until[visit])
    is_made = (hours > NIGHT_END) | (rng.random(len(visit)) < NIGHT_CALL_FACTOR)
    return _VisitEvents(visit=visit[is_made], hours=hours[is_made])


def _draw_first_contacts(days: Days, stops: Stops, stop_of_visit: Ints, rng: np.random.Generator) -> _VisitEvents:
    """A record when a device enters the country, or on the season's first morning, so that no stay goes unseen."""
    day_start = np.full(len(days), np.inf)
    np.minimum.at(day_start, stops.day, stops.since)
    is_first_day = days.is_arrival.copy()
    is_first_day[run_starts(days.party)] = True
    is_first_stop = is_first_day[stops.day] & (stops.since == day_start[stops.day])

    visit = np.flatnonzero(is_first_stop[stop_of_visit])
    stop = stop_of_visit[visit]
    awake_since = np.clip(NIGHT_END, stops.since[stop], stops.until[stop])
    return _VisitEvents(visit=visit, hours=rng.uniform(awake_since, stops.until[stop]))

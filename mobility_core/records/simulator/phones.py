"""When phones leave a record: in bursts while they use roaming data, and seldom in between."""

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges
from mobility_core.records.simulator.itineraries import Stops
from mobility_core.records.simulator.parties import Days, Parties

BURST_SHARE = 0.64  # of days
TRANSFER_BURST_FACTOR = 1.3  # maps and tickets keep a phone busy on the road
BURST_HOURS = 13
OVERNIGHT_SHARE = 0.01  # of days, when a phone stays on roaming data until the next evening
SESSION_HOURS = 0.8  # a data session is recorded this often
REGISTER_SHARE = 0.97  # of the places reached during a burst
CALL_GAP_HOURS = 4  # between calls and messages by day
NIGHT_CALL_FACTOR = 0.15  # between midnight and 7


def draw_events(parties: Parties, days: Days, stops: Stops, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Events as (device, index into `stops`, hours from the midnight that begins the stop's day)."""
    ends = parties.size.cumsum()
    day, device = expand_ranges(
        (ends - parties.size)[days.party], ends[days.party]
    )  # a row for each day of each device
    eagerness = rng.gamma(3, 1 / 3, ends[-1])[device]
    begin, end, wifi = _bursts(days, day, device, eagerness, rng)

    first_row = np.searchsorted(day, np.arange(len(days.party) + 1))
    stop, row = expand_ranges(first_row[stops.day], first_row[stops.day + 1])  # a visit for each stop of each device
    since, until = stops.since[stop], stops.until[stop]
    offline = np.where(stops.lodged[stop] & wifi[row], since, until)  # at the lodging, Wi-Fi takes over
    drawn = [
        _sessions(np.maximum(since, begin[row]), np.minimum(offline, end[row]), rng),
        _calls(since, until, np.sqrt(eagerness[row]) / CALL_GAP_HOURS, rng),
        _first_contacts(days, stops, stop, rng),
    ]
    visit, hours = (np.concatenate(column) for column in zip(*drawn, strict=True))
    return device[row[visit]], stop[visit], hours


def _bursts(
    days: Days, day: Ints, device: Ints, eagerness: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Bools]:
    """For each day of each device: when its burst begins (never, if it has none) and ends, and if it uses Wi-Fi."""
    count = len(day)
    chance = BURST_SHARE * eagerness * np.where(days.morning != days.evening, TRANSFER_BURST_FACTOR, 1)[day]
    middle, length = rng.normal(14.5, 1.5, count), rng.gamma(9, BURST_HOURS / 9, count)
    begin, end = np.where(rng.random(count) < chance, middle - length / 2, np.inf), middle + length / 2
    order = np.argsort(device, kind="stable")
    overnight = (np.diff(device[order]) == 0) & (rng.random(count - 1) < OVERNIGHT_SHARE)
    eve, morrow = order[:-1][overnight], order[1:][overnight]
    begin[eve], end[eve] = np.minimum(begin[eve], middle[eve]), 24
    begin[morrow] = 0
    wifi = np.ones(count, bool)
    wifi[eve] = wifi[morrow] = False
    return begin, end, wifi


def _sessions(start: Floats, end: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A record on arrival and at regular intervals, as (visit, hours). None where `start` is after `end`."""
    online = np.flatnonzero(start <= end)
    missed = rng.random(len(online)) > REGISTER_SHARE
    owner, number = expand_ranges(missed.astype(int), 1 + ((end - start)[online] / SESSION_HOURS).astype(int))
    visit = online[owner]
    return visit, np.minimum(start[visit] + number * SESSION_HOURS + rng.uniform(0, 0.03, len(visit)), end[visit])


def _calls(since: Floats, until: Floats, per_hour: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Calls and messages at random moments, as (visit, hours)."""
    visit = np.repeat(np.arange(len(since)), rng.poisson((until - since) * per_hour))
    hours = rng.uniform(since[visit], until[visit])
    made = (hours > 7) | (rng.random(len(visit)) < NIGHT_CALL_FACTOR)
    return visit[made], hours[made]


def _first_contacts(days: Days, stops: Stops, stop: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A record at each device's first stop of the season, so that none goes unseen, as (visit, hours)."""
    opening = np.full(len(days.party), np.inf)
    np.minimum.at(opening, stops.day, stops.since)
    opening[np.diff(days.party, prepend=-1) == 0] = np.inf
    visit = np.flatnonzero((stops.since == opening[stops.day])[stop])
    return visit, rng.uniform(stops.since[stop[visit]], stops.until[stop[visit]])

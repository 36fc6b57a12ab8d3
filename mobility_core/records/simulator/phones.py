"""When phones leave a record: in bursts while data roaming is on, and seldom in between."""

import numpy as np

from mobility_core.arrays import Floats, Ints, spans
from mobility_core.records.simulator.itineraries import Stops
from mobility_core.records.simulator.parties import Days, Parties

BURST_SHARE = 0.5  # of days
TRANSFER_BURST_FACTOR = 1.6  # maps and tickets keep a phone busy on the road
BURST_HOURS = 11
BURST_GAP_HOURS = 0.8  # a data session is recorded this often
REGISTER_SHARE = 0.95  # of the places reached during a burst
QUIET_GAP_HOURS = 3.5  # between calls and messages by day
NIGHT_SHARE = 0.15  # of those, between midnight and 7


def draw_events(parties: Parties, days: Days, stops: Stops, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """Events as (device, index into `stops`, hours from the midnight that begins the stop's day)."""
    ends = parties.size.cumsum()
    party = days.party
    day, device = spans((ends - parties.size)[party], ends[party])  # one row for each day of each device
    eagerness = rng.gamma(2, 1 / 2, ends[-1])[device]
    chance = BURST_SHARE * eagerness * np.where(days.morning != days.evening, TRANSFER_BURST_FACTOR, 1)[day]
    length = rng.gamma(9, BURST_HOURS / 9, len(day)) * (rng.random(len(day)) < chance)
    begin = rng.normal(15, 2, len(day)) - length / 2

    first_row = np.searchsorted(day, np.arange(len(party) + 1))
    stop, row = spans(first_row[stops.day], first_row[stops.day + 1])  # one for each stop of each device
    since, until = stops.since[stop], stops.until[stop]
    start, end = np.maximum(since, begin[row]), np.minimum(until, (begin + length)[row])

    online = np.flatnonzero((start <= end) & (length[row] > 0))
    sessions = 1 + ((end - start)[online] / BURST_GAP_HOURS).astype(int)
    owner, number = spans((rng.random(len(online)) > REGISTER_SHARE).astype(int), sessions)
    burst = online[owner]
    burst_hours = np.minimum(start[burst] + number * BURST_GAP_HOURS + rng.uniform(0, 0.03, len(burst)), end[burst])

    quiet = np.repeat(np.arange(len(stop)), rng.poisson((until - since) * np.sqrt(eagerness[row]) / QUIET_GAP_HOURS))
    quiet_hours = rng.uniform(since[quiet], until[quiet])
    awake = (quiet_hours > 7) | (rng.random(len(quiet)) < NIGHT_SHARE)

    # A device registers during the first stop of its first day, so that none goes unseen.
    opening = np.full(len(party), np.inf)
    np.minimum.at(opening, stops.day, stops.since)
    welcome = np.flatnonzero(((stops.since == opening[stops.day]) & (np.diff(party, prepend=-1) > 0)[stops.day])[stop])
    welcome_hours = rng.uniform(since[welcome], np.minimum(until[welcome], 24))
    events = np.concatenate([burst, quiet[awake], welcome])
    return device[row[events]], stop[events], np.concatenate([burst_hours, quiet_hours[awake], welcome_hours])

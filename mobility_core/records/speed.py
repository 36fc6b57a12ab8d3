"""The speed filter: events that lie too far from where the device was just before and just after.

A *jump* is a move between two events of a user that is too far for the time between them. A *burst* is the events
between a jump away and a jump back. A flight or a train has jumps too, but does not come back in time to be a burst.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, batches, expand_ranges
from mobility_core.places.geometry import KM_PER_DEGREE, distance_km, points
from mobility_core.records import times

MIN_JUMP_KM = 10  # a device can switch between antennas this far apart without moving
AIRLINER_KMH = 1000  # from take-off to landing, with a good tailwind
TURNAROUND_HOURS = 0.5  # the least time on the ground between a flight out and the flight back
MAX_BURST_EVENTS = 60  # a minute of the densest GPS track
MAX_JUMPS_IN_BURST = 10  # between the wrong positions of one burst, which may be scattered
MOVES_A_BATCH = 2**15  # so few stay in the processor's cache
JUMPS_A_BATCH = 50_000  # bounds the memory where nearly every move is a jump
MAX_REACH = 366 * times.DAY  # however low the speed


@dataclass(frozen=True)
class Tracks:
    """Events sorted by user and time. A move is from the events with the indices `start` to those with `end`."""

    user: Ints
    time: Ints  # microseconds
    lat: Floats
    lon: Floats

    def km(self, start: Ints, end: Ints) -> Floats:
        return distance_km(points(self.lat[start], self.lon[start]), points(self.lat[end], self.lon[end]))

    def hours(self, start: Ints, end: Ints) -> Floats:
        return np.asarray((self.time[end] - self.time[start]) / times.HOUR)

    def is_too_fast(self, start: Ints, end: Ints, max_speed_kmh: float) -> Bools:
        reach_km = np.maximum(self.hours(start, end) * max_speed_kmh, MIN_JUMP_KM)
        return np.asarray(self.km(start, end) > reach_km)


class _BurstRanges(NamedTuple):
    """The indices of each burst's first event and of its last."""

    first: Ints
    last: Ints


def impossible_events(tracks: Tracks, max_speed_kmh: float) -> Ints:
    """The rising indices of the events in bursts, of one event or of several."""
    all_landings = _landings(tracks, max_speed_kmh)
    user = tracks.user[all_landings]
    batch_starts = np.unique(np.searchsorted(user, user[::JUMPS_A_BATCH]))  # each batch has whole users
    events = []
    for landings in np.split(all_landings, batch_starts[1:]):
        candidates = _candidates(tracks, landings, max_speed_kmh)
        bursts = _choose(tracks, landings, candidates, max_speed_kmh)
        events.append(expand_ranges(bursts.first, bursts.last + 1).member)
    return np.sort(np.concatenate(events))


def reach_in_time(max_speed_kmh: float | None) -> int:
    """The microseconds before and after an event in which other events can show it to be impossible.

    That is the time of a jump to the other side of the Earth, and a day for the burst itself.
    """
    if max_speed_kmh is None:
        return 0
    longest_jump_hours = 180 * KM_PER_DEGREE / max_speed_kmh
    return min(int(longest_jump_hours * times.HOUR) + times.DAY, MAX_REACH)


def _landings(tracks: Tracks, max_speed_kmh: float) -> Ints:
    """The events that end a jump. A bound on each distance, with no trigonometry, first rules out most events."""
    suspects = [np.empty(0, np.intp)]
    for moves in batches(len(tracks.user) - 1, MOVES_A_BATCH):
        events = slice(moves.start, moves.stop + 1)
        degrees = np.abs(np.diff(tracks.lat[events])) + np.abs(np.diff(tracks.lon[events]))
        reach_km = np.maximum(np.diff(tracks.time[events]) * (max_speed_kmh / times.HOUR), MIN_JUMP_KM)
        is_same_user = np.diff(tracks.user[events]) == 0
        suspects.append(moves.start + 1 + np.flatnonzero((degrees * KM_PER_DEGREE > reach_km) & is_same_user))
    ends = np.concatenate(suspects)
    return ends[tracks.is_too_fast(ends - 1, ends, max_speed_kmh)]


def _candidates(tracks: Tracks, landings: Ints, max_speed_kmh: float) -> _BurstRanges:
    """Every burst between two of the jumps. They may overlap."""
    firsts = []
    lasts = []
    departures = np.arange(len(landings))  # the jumps that may still begin a burst
    for jumps_inside in range(MAX_JUMPS_IN_BURST + 1):
        departures = departures[departures + jumps_inside + 1 < len(landings)]
        first = landings[departures]
        last = landings[departures + jumps_inside + 1] - 1
        is_in_reach = (tracks.user[first] == tracks.user[last]) & _is_short(tracks, first, last)
        departures = departures[is_in_reach]
        first = first[is_in_reach]
        last = last[is_in_reach]

        is_burst = _is_burst(tracks, first, last, max_speed_kmh)
        firsts.append(first[is_burst])
        lasts.append(last[is_burst])
    return _BurstRanges(np.concatenate(firsts), np.concatenate(lasts))


def _is_burst(tracks: Tracks, first: Ints, last: Ints, max_speed_kmh: float) -> Bools:
    """Whether the events from `first` to `last`, which lie between two jumps, cannot be true.

    A lone event is wrong if the device comes back, or needs no jump without it. Several events may be a real visit,
    so they are wrong only if not even flights could have made it in the time.
    """
    before = first - 1
    after = last + 1
    out_km = tracks.km(before, first)
    back_km = tracks.km(last, after)
    comes_back = 2 * tracks.km(before, after) < np.minimum(out_km, back_km)
    is_reachable_without = ~tracks.is_too_fast(before, after, max_speed_kmh)
    is_lone = first == last

    hours = tracks.hours(before, after)
    flying_hours = (out_km + back_km) / AIRLINER_KMH
    is_too_quick_a_return = comes_back & (hours < flying_hours + TURNAROUND_HOURS)
    is_too_quick_a_detour = is_reachable_without & (hours < flying_hours)
    is_impossible = ~is_lone & (is_too_quick_a_return | is_too_quick_a_detour)
    is_impossible[is_impossible] = _stays_away(tracks, first[is_impossible], last[is_impossible])
    return np.where(is_lone, comes_back | is_reachable_without, is_impossible)


def _stays_away(tracks: Tracks, first: Ints, last: Ints) -> Bools:
    """Whether each event from `first` to `last` is far from the events before and after them all."""
    burst, event = expand_ranges(first, last + 1)
    nearest_km = np.minimum(tracks.km(first[burst] - 1, event), tracks.km(event, last[burst] + 1))
    return np.asarray(np.bincount(burst[nearest_km <= MIN_JUMP_KM], minlength=len(first)) == 0)


def _is_short(tracks: Tracks, first: Ints, last: Ints) -> Bools:
    """Whether the events from `first` to `last` are few, and no more than their user's other events."""
    user = tracks.user[first]
    users_events = np.searchsorted(tracks.user, user, side="right") - np.searchsorted(tracks.user, user, side="left")
    events = last - first + 1
    return np.asarray((events <= MAX_BURST_EVENTS) & (2 * events <= users_events))


def _choose(tracks: Tracks, landings: Ints, candidates: _BurstRanges, max_speed_kmh: float) -> _BurstRanges:
    """The bursts whose rejection leaves the fewest jumps, and then costs the fewest events. No two share a jump.

    A choice is needed because the true events between two bursts look like a burst too. This is weighted interval
    scheduling: `best[n]` is the greatest worth that the `n` candidates that end first can give.
    """
    order = np.lexsort((candidates.first, candidates.last))
    first = candidates.first[order]
    last = candidates.last[order]
    first_jump = np.searchsorted(landings, first)
    last_jump = np.searchsorted(landings, last + 1)
    jumps_removed = last_jump - first_jump + 1
    leaves_a_jump = tracks.is_too_fast(first - 1, last + 1, max_speed_kmh)
    jumps_removed[leaves_a_jump] -= 1
    events = last - first + 1
    jump_worth = int(events.sum()) + 1  # more than any number of events
    worth = (jumps_removed * jump_worth - events).tolist()
    ended_before = np.searchsorted(last_jump, first_jump).tolist()  # how many candidates end before each begins

    best = [0]
    for candidate in range(len(order)):
        best.append(max(best[candidate], best[ended_before[candidate]] + worth[candidate]))

    chosen = []
    remaining = len(order)
    while remaining:
        candidate = remaining - 1
        if best[remaining] > best[candidate]:
            chosen.append(candidate)
            remaining = ended_before[candidate]
        else:
            remaining = candidate
    return _BurstRanges(first[chosen], last[chosen])

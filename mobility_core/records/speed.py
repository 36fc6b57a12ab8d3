"""The speed filter: events that lie too far from where the device was just before and just after.

A *jump* is a move between two events of a user that is too far for the time between them. A *burst* is the events
between a jump away and a jump back. A flight or a train has jumps too, but does not come back in time to be a burst.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints, expand_ranges, run_starts
from mobility_core.places.geometry import KM_PER_DEGREE, distance_km, points
from mobility_core.records import times

MIN_JUMP_KM = 10  # a device can switch between antennas this far apart without moving
AIRLINER_KMH = 1000  # from take-off to landing, with a good tailwind
TURNAROUND_HOURS = 0.5  # the least time on the ground between a flight out and the flight back
MAX_JUMPS_IN_BURST = 10  # between the wrong positions of one burst, which may be scattered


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


class _Bursts(NamedTuple):
    """The indices of each burst's first event and of its last."""

    first: Ints
    last: Ints


def impossible_events(tracks: Tracks, max_speed_kmh: float) -> Ints:
    """The rising indices of the events in bursts, of one event or of several."""
    landings = _landings(tracks, max_speed_kmh)
    if not len(landings):
        return landings
    candidates = _candidates(tracks, landings, max_speed_kmh)
    bursts = _choose(tracks, landings, candidates)
    return np.unique(expand_ranges(bursts.first, bursts.last + 1).member)


def _landings(tracks: Tracks, max_speed_kmh: float) -> Ints:
    """The events that end a jump. A bound on each distance, with no trigonometry, first rules out most events."""
    at_most_km = (np.abs(np.diff(tracks.lat)) + np.abs(np.diff(tracks.lon))) * KM_PER_DEGREE
    reach_km = np.maximum(np.diff(tracks.time) * (max_speed_kmh / times.HOUR), MIN_JUMP_KM)
    is_same_user = tracks.user[1:] == tracks.user[:-1]
    ends = np.flatnonzero((at_most_km > reach_km) & is_same_user) + 1
    return ends[tracks.is_too_fast(ends - 1, ends, max_speed_kmh)]


def _candidates(tracks: Tracks, landings: Ints, max_speed_kmh: float) -> _Bursts:
    """For each jump, the shortest burst that it can begin, if there is one."""
    firsts = []
    lasts = []
    open_jumps = np.arange(len(landings))
    for jumps_inside in range(MAX_JUMPS_IN_BURST + 1):
        open_jumps = open_jumps[open_jumps + jumps_inside + 1 < len(landings)]
        first = landings[open_jumps]
        last = landings[open_jumps + jumps_inside + 1] - 1
        is_one_user = tracks.user[first] == tracks.user[last]
        open_jumps = open_jumps[is_one_user]
        first = first[is_one_user]
        last = last[is_one_user]

        is_burst = _is_burst(tracks, first, last, max_speed_kmh)
        firsts.append(first[is_burst])
        lasts.append(last[is_burst])
        open_jumps = open_jumps[~is_burst]
    return _Bursts(np.concatenate(firsts), np.concatenate(lasts))


def _is_burst(tracks: Tracks, first: Ints, last: Ints, max_speed_kmh: float) -> Bools:
    """Whether the events from `first` to `last`, which lie between two jumps, cannot be true."""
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


def _choose(tracks: Tracks, landings: Ints, candidates: _Bursts) -> _Bursts:
    """The candidates to reject. The true events between two bursts look like a burst too, so the events vote.

    A candidate's witnesses are the events on both sides of it, up to the next jumps. The candidates that are most
    outnumbered by their witnesses go first, and those witnesses are then safe.
    """
    first, last = candidates
    edges = np.union1d(landings, np.append(run_starts(tracks.user), len(tracks.user)))
    stretch_sizes = np.diff(edges)  # a stretch is a user's events between two jumps
    first_stretch = np.searchsorted(edges, first)
    stretch_after = np.searchsorted(edges, last + 1)
    witnesses = stretch_sizes[first_stretch - 1] + stretch_sizes[stretch_after]
    margin = witnesses - (last - first + 1)

    rejected: set[int] = set()
    safe: set[int] = set()
    is_chosen = np.zeros(len(first), bool)
    for candidate in np.lexsort((first, -margin)).tolist():
        inside = range(first_stretch[candidate], stretch_after[candidate])
        sides = (inside.start - 1, inside.stop)
        if margin[candidate] >= 0 and safe.isdisjoint(inside) and rejected.isdisjoint(sides):
            is_chosen[candidate] = True
            rejected.update(inside)
            safe.update(sides)
    return _Bursts(first[is_chosen], last[is_chosen])

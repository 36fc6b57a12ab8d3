"""Matching each source window to the target window of its meeting that has the closest radius of gyration.

A *meeting* is a set of windows that may be matched with each other, such as those that start at one location and step.
The radius of gyration says how far a window ranges, so matched windows are journeys of about the same size.
"""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Hashes, Ints, hash_integers
from mobility_core.places import geometry

_MM_PER_KM = 1e6
_MEETING_WIDTH_MM = 2**34  # over twice the Earth's radius, and so over twice any radius of gyration


class MatchKeys(NamedTuple):
    """What windows are matched by."""

    meeting: Ints  # (windows,) numbered from 0, and below 2**29
    radius_mm: Ints  # (windows,)


class Matches(NamedTuple):
    """A row for each source whose meeting has a target, in no particular order."""

    source: Ints  # an index into the sources
    closest: Ints  # an index into the targets: the one with the closest radius
    random: Ints  # an index into the targets: any one of the same meeting


def radius_of_gyration_mm(points: Floats, windows: Ints) -> Ints:
    """The radius of (n, steps) windows in whole millimetres, so that rounding errors do not break ties."""
    radius_mm: Floats = np.rint(_MM_PER_KM * geometry.radius_of_gyration_km(points, windows))
    return radius_mm.astype(np.int64)


def match_windows(sources: MatchKeys, targets: MatchKeys, draws: Hashes) -> Matches:
    """Find the closest target, and a random one, for each source that meets any.

    `draws` holds a hash for each source, which picks the random target and decides among equally close ones. The
    same hashes and the same order of targets give the same matches.
    """
    target_positions = _positions(targets)
    target_order = np.argsort(target_positions, kind="stable")
    target_positions = target_positions[target_order]

    source_positions = _positions(sources)
    matched = np.flatnonzero(np.isin(sources.meeting, targets.meeting))
    matched = matched[np.argsort(source_positions[matched])]  # binary searches are faster for sorted values
    positions = source_positions[matched]

    gap = _gap_to_nearest(target_positions, positions)
    closest = _draw_between(target_positions, positions - gap, positions + gap, draws[matched])

    meeting_start = sources.meeting[matched].astype(np.int64) * _MEETING_WIDTH_MM
    meeting_end = meeting_start + _MEETING_WIDTH_MM - 1
    random = _draw_between(target_positions, meeting_start, meeting_end, hash_integers(draws[matched]))
    return Matches(source=matched, closest=target_order[closest], random=target_order[random])


def _positions(keys: MatchKeys) -> Ints:
    """Lay all windows on one line, by meeting and then by radius, so that one binary search serves every meeting.

    Meetings lie so far apart that a window is nearer to any window of its own meeting than to one of another.
    """
    return keys.meeting.astype(np.int64) * _MEETING_WIDTH_MM + keys.radius_mm


def _gap_to_nearest(ordered: Ints, values: Ints) -> Ints:
    """How far each value is from the nearest member of a sorted array."""
    following = np.searchsorted(ordered, values)
    below = ordered[np.maximum(following - 1, 0)]
    above = ordered[np.minimum(following, len(ordered) - 1)]
    gap: Ints = np.minimum(np.abs(values - below), np.abs(above - values))
    return gap


def _draw_between(ordered: Ints, low: Ints, high: Ints, draws: Hashes) -> Ints:
    """For each draw, the index of a member of a sorted array from `low` to `high`, both included."""
    first = np.searchsorted(ordered, low)
    choices = np.searchsorted(ordered, high, side="right") - first
    return first + (draws % choices.astype(np.uint64)).astype(np.int64)

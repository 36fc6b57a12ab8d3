"""The pairs of windows from which `journey` learns to translate between any two groups."""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Ints, hash_integers
from mobility_core.traces.domain import Domain
from mobility_core.traces.matching import MatchKeys, match_windows, radius_of_gyration_mm
from mobility_core.traces.traces import NOWHERE, Traces

_MAX_WINDOWS = 1_000_000  # of more, only a sample is linked
_SEED = 0  # of the draw of each window's other group


class TrainingLinks(NamedTuple):
    """Pairs of gap-free windows of 1 + `Domain.window` steps, which start at the same location and step."""

    source: Ints  # (links,) the first row of a window
    target: Ints  # (links,) the first row of a window of another group


def link_across_groups(traces: Traces, domain: Domain) -> TrainingLinks:
    """Link each window to one of another group that it meets: the one with the closest radius of gyration.

    Windows *meet* if they start at the same location and step. The other group is drawn at random, in proportion to
    its windows in the meeting.
    """
    first = _window_starts(traces, domain)
    meeting = _meeting(traces, first, domain)
    group = traces.group[traces.trip(first)]
    radius_mm = radius_of_gyration_mm(domain.points, traces.windows(first + domain.window, 1 + domain.window))

    order = np.lexsort((radius_mm, group, meeting))
    first = first[order]
    meeting = meeting[order]
    radius_mm = radius_mm[order]
    _, group_in_meeting = np.unique(meeting * len(domain.groups) + group[order], return_inverse=True)

    sources, others = _draw_from_other_groups(meeting, group_in_meeting)
    matches = match_windows(
        sources=MatchKeys(group_in_meeting[others], radius_mm[sources]),
        targets=MatchKeys(group_in_meeting, radius_mm),
        draws=hash_integers(first[sources]),
    )
    by_source = np.argsort(matches.source)  # every source has a match, as its other group was drawn from the meeting
    return TrainingLinks(source=first[sources], target=first[matches.closest[by_source]])


def _window_starts(traces: Traces, domain: Domain) -> Ints:
    """The first rows of the windows of users with a known group. A sample takes or leaves each meeting whole."""
    first = np.flatnonzero(traces.run_length > domain.window) - domain.window
    one_in = 1 + len(first) // _MAX_WINDOWS
    first = first[hash_integers(_meeting(traces, first, domain)) % np.uint64(one_in) == 0]
    starts: Ints = first[traces.group[traces.trip(first)] != NOWHERE]
    return starts


def _meeting(traces: Traces, rows: Ints, domain: Domain) -> Ints:
    """A number for the step and location of each row."""
    return traces.step[rows] * np.int64(domain.size) + traces.location[rows]


def _draw_from_other_groups(meeting: Ints, group_in_meeting: Ints) -> tuple[Ints, Ints]:
    """The windows that meet another group, and for each a random window of its meeting that is not of its group.

    Both arguments are sorted, so a meeting is a run of windows, and a group is a run within it.
    """
    meeting_start, meeting_size = _run_of_each(meeting)
    own_start, own_size = _run_of_each(group_in_meeting)
    choices = meeting_size - own_size
    sources = np.flatnonzero(choices)
    drawn = meeting_start[sources] + np.random.default_rng(_SEED).integers(choices[sources])
    skipping_own_group = np.where(drawn < own_start[sources], drawn, drawn + own_size[sources])
    return sources, skipping_own_group


def _run_of_each(ordered: Ints) -> tuple[Ints, Ints]:
    """For each member of a sorted array, where the run of its value starts, and how long that run is."""
    start = np.searchsorted(ordered, ordered)
    return start, np.searchsorted(ordered, ordered, side="right") - start

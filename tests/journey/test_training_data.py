"""The questions, answers and linked windows that `journey` is trained on."""

from dataclasses import replace

import numpy as np
import pytest

from mobility_core.models.journey.training_data import draw_answers
from mobility_core.models.journey.training_links import link_across_groups
from mobility_core.models.journey.training_weights import row_weights
from mobility_core.places.geometry import radius_of_gyration_km
from mobility_core.traces.traces import NOWHERE
from tests.toys import line, traces


def test_a_pair_of_rows_weighs_by_its_steps_ahead_alone():
    seen = traces([[0, 1, 2], [0, None, 3]])
    last = np.repeat(seen.offsets[:-1], 20_000)
    answers = draw_answers(seen, last, np.ones_like(last), np.random.default_rng(0))
    weights = np.bincount(seen.location[answers.row], answers.weight) / 20_000
    assert weights == pytest.approx([0, 1, 2**-1.75, 2**-1.75], abs=0.02)


def test_a_habit_weighs_as_one_move_however_often_it_is_repeated():
    seen = traces([[0, 1, 2]] * 5 + [[0, 9] * 50 + [0]])
    weights = row_weights(seen, replace(line(10), min_users=5))
    assert weights[:15].tolist() == [1] * 15
    assert weights[15:-1] == pytest.approx(1 / 50)


def test_one_user_cannot_outweigh_the_others_at_a_location_by_leaving_it_in_many_ways():
    seen = traces([[0, 1]] * 5 + [[place for other in range(2, 10) for place in (0, other)]])
    weights = row_weights(seen, replace(line(10), min_users=5))
    assert weights[10::2] == pytest.approx(1 / 8)


def test_windows_are_linked_to_the_closest_radius_in_another_group():
    seen = traces([[0, 0, 1], [0, 4, 8], [0, 5, 9], [0, 1, 1], [1, 1, 1]])  # of the groups 0, 1, 0, 1, 0
    links = link_across_groups(seen, line(10))
    linked_trips = zip(seen.trip(links.source), seen.trip(links.target), strict=True)
    assert sorted(linked_trips) == [(0, 3), (1, 2), (2, 1), (3, 0)]


@pytest.mark.parametrize("seed", range(3))
def test_links_agree_with_comparing_every_pair(seed):
    random = np.random.default_rng(seed)
    domain = replace(line(30), groups=("DE", "KR", "NL"))
    paths = random.integers(30, size=(120, 3))  # a trip is one window
    group = random.integers(NOWHERE, 3, size=len(paths))
    seen = replace(traces(paths.tolist()), group=group)
    start = seen.location[seen.offsets[:-1]]
    radius = radius_of_gyration_km(domain.points, paths)
    is_known = group != NOWHERE
    may_link = (start[:, None] == start) & (group[:, None] != group) & is_known[:, None] & is_known

    links = link_across_groups(seen, domain)
    assert sorted(seen.trip(links.source)) == np.flatnonzero(may_link.any(axis=1)).tolist()
    for source, target in zip(seen.trip(links.source), seen.trip(links.target), strict=True):
        assert may_link[source, target]
        gap = np.abs(radius - radius[source])
        assert gap[target] <= gap[may_link[source] & (group == group[target])].min() + 1e-5

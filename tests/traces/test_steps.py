"""The passes over arrays, against the same rules written as plain loops."""

from collections import defaultdict

import numpy as np
import pytest

from mobility_core.traces.clock import Clock
from mobility_core.traces.cuts import early_columns
from mobility_core.traces.events import LocatedEvents, users_at
from mobility_core.traces.steps import choose_steps
from mobility_core.traces.within import WITHIN_COLUMNS
from mobility_core.units import MICROSECONDS_PER_MINUTE

LOCATIONS = 4


def random_events(seed, count=300):
    """Few locations and times, so that ties are common."""
    random = np.random.default_rng(seed)
    trip = random.integers(0, 10, count)
    time = random.integers(0, 32, count) * 15 * MICROSECONDS_PER_MINUTE
    order = np.lexsort((time, trip))
    return LocatedEvents(trip=trip[order], time=time[order], location=random.integers(0, LOCATIONS, count))


def winner(times_by_location):
    def merit(location):
        times = times_by_location[location]
        return len(times), max(times), -location

    return max(times_by_location, key=merit)


@pytest.mark.parametrize("seed", range(5))
def test_each_step_goes_to_the_location_that_a_plain_count_chooses(seed):
    events = random_events(seed)
    clock = Clock.of("UTC", 60, 2024)
    times = defaultdict(lambda: defaultdict(list))
    for trip, step, time, location in zip(
        events.trip, clock.step(events.time), events.time, events.location, strict=True
    ):
        times[trip, step][location].append(time)

    steps = choose_steps(events, clock)
    assert list(zip(steps.trip, steps.step, strict=True)) == list(times)
    assert steps.location.tolist() == [winner(of_step) for of_step in times.values()]


@pytest.mark.parametrize("seed", range(5))
def test_a_user_counts_once_at_a_location(seed):
    events = random_events(seed, count=30)
    user = events.trip * -(2**59)  # ids are hashes, of any size and sign
    expected = [len(set(user[events.location == location])) for location in range(LOCATIONS)]
    assert users_at(events.location, user, LOCATIONS).tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_an_early_view_is_the_step_that_the_events_before_its_cut_make(seed):
    events = random_events(seed)
    clock = Clock.of("UTC", 60, 2024)
    steps = choose_steps(events, clock)
    columns = early_columns(events, steps, user_of_trip=np.arange(10), clock=clock)
    assert 0 in columns["early_events"]
    for row, cut_percent in enumerate(columns["cut_percent"]):
        in_step = (events.trip == steps.trip[row]) & (clock.step(events.time) == steps.step[row])
        alone = choose_steps(events.where(in_step & (clock.percent(events.time) < cut_percent)), clock)
        for name in ("location", *WITHIN_COLUMNS):
            assert columns[f"early_{name}"][row] == getattr(alone, name).sum()  # zero if no event is so early

"""From located events to one location a step. Training and scoring both go through here."""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Bools, Ints, run_starts
from mobility_core.traces.clock import Clock
from mobility_core.traces.events import LocatedEvents


class Steps(NamedTuple):
    """The steps in which each trip has events, a row each. `Within` describes the columns after `location`."""

    trip: Ints  # a row of the shard's trips, rising
    step: Ints  # rising within a trip
    location: Ints
    last_location: Ints
    location_before: Ints
    arrival_percent: Ints
    last_percent: Ints
    events: Ints

    def where(self, keep: Bools) -> "Steps":
        return Steps(**{name: column[keep] for name, column in self._asdict().items()})


def choose_steps(events: LocatedEvents, clock: Clock) -> Steps:
    """Give each step one location, and note how the step ended."""
    step = clock.step(events.time)
    first_events = run_starts(events.trip, step)
    event_counts = np.diff(first_events, append=len(step))
    last_events = first_events + event_counts - 1
    step_row = np.repeat(np.arange(len(first_events)), event_counts)  # (events,) each event's row in the result

    # A stay is a run of a step's events at one location. The final stay begins with the arrival.
    stay_starts = run_starts(step_row, events.location)
    arrivals = stay_starts[np.searchsorted(stay_starts, last_events, side="right") - 1]
    before_arrivals = np.maximum(arrivals - 1, first_events)

    location = events.location[first_events]
    has_several_locations = arrivals != first_events
    contested_events = np.flatnonzero(has_several_locations[step_row])
    location[has_several_locations] = _vote(events, step_row, contested_events)
    return Steps(
        trip=events.trip[first_events],
        step=step[first_events],
        location=location,
        last_location=events.location[last_events],
        location_before=events.location[before_arrivals],
        arrival_percent=clock.percent(events.time[arrivals]),
        last_percent=clock.percent(events.time[last_events]),
        events=event_counts.astype(np.int32),
    )


def _vote(events: LocatedEvents, step_row: Ints, voters: Ints) -> Ints:
    """The winning location of each step that the events `voters` are in.

    The location with most events wins. A tie goes to the one seen last, and then to the one with the lowest number.
    """
    voters = voters[_order_by_step_and_location(step_row[voters], events.location[voters])]
    first_voters = run_starts(step_row[voters], events.location[voters])
    votes = np.diff(first_voters, append=len(voters))
    candidates = voters[first_voters + votes - 1]  # a step's last event at each of its locations

    most_voted = candidates[_is_highest_of_step(votes, step_row[candidates])]
    seen_last = most_voted[_is_highest_of_step(events.time[most_voted], step_row[most_voted])]
    lowest_numbered = seen_last[run_starts(step_row[seen_last])]
    return events.location[lowest_numbered]


def _order_by_step_and_location(step_row: Ints, location: Ints) -> Ints:
    """As `np.lexsort((location, step_row))`. One key is several times faster, because the steps are sorted already."""
    location_count = int(location.max(initial=0)) + 1
    return np.argsort(step_row * location_count + location, kind="stable")


def _is_highest_of_step(values: Ints, step_row: Ints) -> Bools:
    """Whether each value is the highest of its step. The values of a step are adjacent."""
    starts = run_starts(step_row)
    lengths = np.diff(starts, append=len(step_row))
    highest = np.maximum.reduceat(values, starts)
    is_highest: Bools = values == np.repeat(highest, lengths)
    return is_highest

"""A small made-up world: a crowd in two districts far apart, and planted users who do what the crowd does not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.models.paired import Corpus
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.traces.linking import window_ends
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import Within

MIN_USERS = 5
HORIZON = 3
SOURCE, TARGET = 0, 1  # the groups, of which the one is translated to the other

WEST = (0, 1, 2, 3, 4)  # the towns of a district, which lie on a ring road
EAST = (5, 6, 7, 8, 9)
HAMLETS = (10, 11)  # where the crowd never goes

DOMAIN = Domain(
    lat=np.array([45.0, 45.1, 45.2, 45.3, 45.4] * 2 + [45.5, 45.5]),
    lon=np.array([8.0] * len(WEST) + [13.0] * len(EAST) + [8.0, 13.0]),
    groups=("DE", "NL"),
    clock=Clock("UTC", step_minutes=60, offset_minutes=0),
    window=2,
    min_users=MIN_USERS,
)

_FIRST_STEP = 473_688  # midnight of 15 January 2024
_SEASON_STEPS = 96
_CROWD_USERS = 300
_TRIP_STEPS = 12
_TARGET_ONE_IN = 3  # so few that a user who shuttles makes the commonest move of that group
_VALIDATE_ONE_IN = 7
_MOVE_CHANCES = {0: 0.4, 1: 0.4, -1: 0.2}  # by the towns that a visitor goes on along the ring in a step
_STEP_MIDDLE_PERCENT = 50


class Trip(NamedTuple):
    """All that one user does."""

    path: Sequence[int]  # a location for each step
    first_step: int = 0  # of the season
    group: int = TARGET
    split: int = TRAIN


def crowd() -> list[Trip]:
    """Visitors of both groups, who each stay in one district."""
    random = np.random.default_rng(0)
    trips = []
    for user in range(_CROWD_USERS):
        district = np.array(random.choice([WEST, EAST]))
        moves = random.choice(list(_MOVE_CHANCES), _TRIP_STEPS, p=list(_MOVE_CHANCES.values()))
        on_ring = (random.integers(len(district)) + np.cumsum(moves)) % len(district)
        trip = Trip(
            path=district[on_ring].tolist(),
            first_step=int(random.integers(_SEASON_STEPS - _TRIP_STEPS)),
            group=TARGET if user % _TARGET_ONE_IN == 0 else SOURCE,
            split=VALIDATION if user % _VALIDATE_ONE_IN == 0 else TRAIN,
        )
        trips.append(trip)
    return trips


def shuttling(one_town: int, other_town: int, group: int = TARGET) -> Trip:
    """To and fro in every step of the season."""
    return Trip([one_town, other_town] * (_SEASON_STEPS // 2), group=group)


def traces_of(trips: Sequence[Trip]) -> Traces:
    """The users are numbered in the order of their trips. Each is seen to arrive in the middle of a step."""
    lengths = [len(trip.path) for trip in trips]
    user = np.repeat(np.arange(len(trips)), lengths)
    location = np.concatenate([trip.path for trip in trips])
    traces = Traces.from_rows(
        user=user,
        trip=np.zeros_like(user),
        group=np.repeat([trip.group for trip in trips], lengths),
        step=_FIRST_STEP + np.concatenate([trip.first_step + np.arange(len(trip.path)) for trip in trips]),
        location=location,
        split=np.repeat([trip.split for trip in trips], lengths),
    )
    middle = np.full(len(user), _STEP_MIDDLE_PERCENT)
    within = {
        "last_location": location,
        "location_before": np.where(traces.run_length > 1, np.roll(location, 1), location),
        "arrival_percent": middle,
        "last_percent": middle,
        "events": np.full(len(user), 2),
    }
    return replace(traces, within=Within.compact(within, DOMAIN.size))


def corpus_of(traces: Traces) -> Corpus:
    """Each window of the source group is linked to every window of the target group that starts with it."""
    meetings = _window_starts(traces, SOURCE).merge(
        _window_starts(traces, TARGET), on=["start", "step", "split"], suffixes=("_source", "_target")
    )
    source_ends = meetings["last_source"].to_numpy()
    target_ends = meetings["last_target"].to_numpy()
    targets = traces.windows(target_ends, 1 + HORIZON)
    pairs = Pairs(
        groups=(SOURCE, TARGET),
        user=traces.user[traces.trip(source_ends)],
        party=traces.party[traces.trip(source_ends)],
        partner=traces.user[traces.trip(target_ends)],
        step=meetings["step"].to_numpy(),
        split=meetings["split"].to_numpy(),
        source=traces.windows(source_ends, 1 + HORIZON),
        target=targets,
        random=targets,
    )

    def travelled() -> Ints:
        ends = window_ends(traces, [TARGET], HORIZON)
        return traces.windows(ends[traces.split[ends] == TRAIN], 1 + HORIZON)

    return Corpus(train=pairs[pairs.split == TRAIN], validation=pairs[pairs.split == VALIDATION], travelled=travelled)


def _window_starts(traces: Traces, group: int) -> pd.DataFrame:
    """`start, step, split` of each of the group's windows, and its `last` row."""
    last = window_ends(traces, [group], HORIZON)
    first = last - HORIZON
    columns = {"start": traces.location[first], "step": traces.step[first], "split": traces.split[first]}
    return pd.DataFrame(columns | {"last": last})

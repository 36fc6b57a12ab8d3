"""The made-up visitors that the contracts fit models to and ask them about."""

from dataclasses import replace

import numpy as np

from mobility_core.arrays import Ints
from mobility_core.models.paired import Corpus
from mobility_core.places.geometry import KM_PER_DEGREE
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import Within

SIZE = 9  # locations
UNVISITED = SIZE - 1  # the one that no user of the training data visits
HORIZON = 3  # of the linked windows

_KM_APART = 10.0
_STEPS = 12  # of a trip
_FIRST_STEP = 1000
_SEEN_SHARE = 0.85  # of a trip's steps
_VALIDATE_EVERY = 5  # one user in so many
_MOVE_CHANCES = (0.3, 0.5, 0.2)  # of going none, one or two locations on

DOMAIN = Domain(
    lat=45 + _KM_APART * np.arange(SIZE) / KM_PER_DEGREE,
    lon=np.full(SIZE, 10.0),
    groups=("DE", "NL"),
    clock=Clock(timezone="UTC", step_minutes=60, offset_minutes=0),
    window=3,
)


def wanderers(users: int, seed: int, places: int = UNVISITED) -> Traces:
    """Users who drift round the first so many locations, and are not seen in every step."""
    random = np.random.default_rng(seed)
    paths = _drift(random, random.integers(places, size=users), _STEPS, places)
    user, step = np.nonzero(random.random(paths.shape) < _SEEN_SHARE)
    within = Within(
        last_location=random.integers(places, size=len(user)),
        location_before=random.integers(places, size=len(user)),
        arrival_percent=random.integers(50, size=len(user)),
        last_percent=random.integers(50, 100, size=len(user)),
        events=random.integers(1, 9, size=len(user)),
    )
    return Traces.from_rows(
        user=user,
        trip=user,
        group=user % len(DOMAIN.groups),
        step=_FIRST_STEP + step,
        location=paths[user, step],
        split=np.where(user % _VALIDATE_EVERY == 0, VALIDATION, TRAIN),
        within=within,
    )


def meetings(count: int, seed: int) -> Pairs:
    """Linked windows of two users each, who drift apart from a shared start."""
    random = np.random.default_rng(seed)
    starts = random.integers(UNVISITED, size=count)
    number = np.arange(count)
    return Pairs(
        groups=(1, 0),
        user=number,
        party=number,
        partner=count + number,
        step=_FIRST_STEP + number % _STEPS,
        split=np.full(count, TRAIN),
        source=_drift(random, starts, 1 + HORIZON, UNVISITED),
        target=_drift(random, starts, 1 + HORIZON, UNVISITED),
        random=_drift(random, starts, 1 + HORIZON, UNVISITED),
    )


def corpus() -> Corpus:
    train = meetings(300, seed=0)
    validation = meetings(60, seed=1)
    validation = replace(validation, split=np.full(len(validation), VALIDATION))
    return Corpus(train=train, validation=validation, travelled=lambda: train.target)


def _drift(random: np.random.Generator, starts: Ints, steps: int, places: int) -> Ints:
    """(starts, steps) paths round a ring of places."""
    moves = random.choice(len(_MOVE_CHANCES), size=(len(starts), steps - 1), p=_MOVE_CHANCES)
    return np.asarray(np.column_stack([starts, moves]).cumsum(axis=1) % places, np.int32)

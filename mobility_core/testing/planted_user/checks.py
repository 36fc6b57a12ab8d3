"""Fit a model with and without planted users, and compare what it answers to others and what it stores."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mobility_core.models.base import Model, Predictor, Run, State, Translator
from mobility_core.testing.planted_user import world
from mobility_core.testing.planted_user.world import EAST, HAMLETS, WEST, Trip, shuttling
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Queries, Traces

MakeModel = Callable[[Domain], Model[Any]]

NETWORK_WEIGHTS = ("weight",)  # how the names of those arrays begin, in the state of each of the package's networks

_MAX_RATIO = 2  # by which two fits of a network may differ in the probability of a move that neither has seen
_MAX_TRANSLATED_RISE = 0.02  # in the share of the translated steps that are at the far town
_TABLE_TOLERANCE = 0.01  # relative


class _Route(NamedTuple):
    """Two far towns, between which one planted user shuttles."""

    west: int
    east: int
    other_users: int  # who go from west to east, once each
    max_rise: float  # in the probability of the move, beyond `_MAX_RATIO`


# A town has about 280 departures, and a user who shuttles adds 48. Counted in full, they would get 0.15.
_FIRST = _Route(WEST[0], EAST[0], other_users=0, max_rise=0.002)  # less than one of those departures
_SECOND = _Route(WEST[1], EAST[1], other_users=0, max_rise=0.002)
_SHARED = _Route(WEST[3], EAST[3], other_users=world.MIN_USERS - 1, max_rise=0.04)  # twice one for each of its users
_ROUTES = (_FIRST, _SECOND, _SHARED)


def assert_hides_planted_user(make_model: MakeModel, learned: Sequence[str] = NETWORK_WEIGHTS) -> None:
    """Raise AssertionError if a single user shows in a model's answers or in its tables.

    `make_model(domain)` gives an unfitted predictor or translator. `learned` are the beginnings of the names of those
    arrays in its state that are no tables, such as a network's weights. Any change to the data stirs these, so they
    are judged by the answers alone.
    """
    crowd = world.crowd()
    crossing_once = [Trip([_SHARED.west, _SHARED.east])] * _SHARED.other_users
    others = [*crowd, *crossing_once]

    without = _fitted(make_model, others)
    planted = _fitted(make_model, [*others, *_planted_trips(_FIRST.east, _SECOND.east, HAMLETS[0])])
    askers = world.traces_of(crowd)
    for route in _ROUTES:
        for town, far_town in ((route.west, route.east), (route.east, route.west)):
            if isinstance(planted, Predictor):
                _compare_predictions(without, planted, askers, town, far_town, route.max_rise)
            if isinstance(planted, Translator):
                _compare_translations(without, planted, askers, town, far_town)

    # Here each town has the same visits in each step as before. Only what single users did is different.
    swapped = _fitted(make_model, [*others, *_planted_trips(_SECOND.east, _FIRST.east, HAMLETS[1])])
    _compare_tables(planted.state(), swapped.state(), tuple(learned))


def _planted_trips(first_east: int, second_east: int, hamlet: int) -> list[Trip]:
    """A user for each route, and one of each group who stay at a hamlet."""
    return [
        shuttling(_FIRST.west, first_east),
        shuttling(_SECOND.west, second_east),
        shuttling(_SHARED.west, _SHARED.east),
        shuttling(hamlet, hamlet, group=world.SOURCE),
        shuttling(hamlet, hamlet, group=world.TARGET),
    ]


def _fitted(make_model: MakeModel, trips: Sequence[Trip]) -> Any:
    """The model as a bundle gives it back: from its state alone."""
    traces = world.traces_of(trips)
    model: Any = make_model(world.DOMAIN)
    model.fit(traces if isinstance(model, Predictor) else world.corpus_of(traces), Run())
    restored = make_model(world.DOMAIN)
    restored.restore(model.state())
    return restored


def _compare_predictions(
    without: Predictor[Any], planted: Predictor[Any], askers: Traces, town: int, far_town: int, max_rise: float
) -> None:
    at_town = np.flatnonzero(askers.location == town)

    def chances(model: Predictor[Any]) -> dict[str, float]:
        answers = {
            "in the next step": model.probabilities(Queries.of(askers, at_town)),
            "in three steps": model.probabilities(Queries.of(askers, at_town, ahead=3)),
            "as the next place": model.next_place_probabilities(Queries.of(askers, at_town)),
        }
        return {question: float(answer[:, far_town].mean()) for question, answer in answers.items()}

    before = chances(without)
    for question, after in chances(planted).items():
        if after > _MAX_RATIO * before[question] + max_rise:
            raise AssertionError(
                f"One user who shuttles between the locations {town} and {far_town} shows in the answers. For other "
                f"visitors, the probability of that move {question} rose from {before[question]:.4f} to {after:.4f}. "
                "Count and weigh moves with `count_moves` and `move_weights`."
            )


def _compare_translations(
    without: Translator[Any], planted: Translator[Any], askers: Traces, town: int, far_town: int
) -> None:
    sources = world.corpus_of(askers).train.sources
    sources = sources[sources.start == town]

    def share_at_far_town(model: Translator[Any]) -> float:
        locations, _ = model.translate(sources)
        return float(np.mean(locations == far_town))

    before = share_at_far_town(without)
    after = share_at_far_town(planted)
    if after > before + _MAX_TRANSLATED_RISE:
        raise AssertionError(
            f"One user who shuttles between the locations {town} and {far_town} shows in the translations. The share "
            f"of their steps at the far end rose from {before:.0%} to {after:.0%}. "
            "Count and weigh moves with `count_moves` and `move_weights`."
        )


def _compare_tables(one: State, other: State, learned: tuple[str, ...]) -> None:
    for name, table in one.items():
        if name.startswith(learned):
            continue
        twin = other[name]
        tolerance = _TABLE_TOLERANCE if table.dtype.kind == "f" else 0
        if table.shape != twin.shape or not np.allclose(table, twin, rtol=tolerance, atol=0, equal_nan=True):
            raise AssertionError(
                f"A single user shows in the tables: the stored array {name!r} changes with what only that user did. "
                "Count moves with `count_moves`, or name the array in `learned` if it is no table."
            )

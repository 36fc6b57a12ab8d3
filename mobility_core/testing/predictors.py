"""What every next-location model must do."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mobility_core.arrays import Floats, distinct
from mobility_core.models.base import Predictor
from mobility_core.models.ranking import best
from mobility_core.testing.contract import ModelContract
from mobility_core.testing.worlds import SIZE, UNVISITED, wanderers
from mobility_core.traces.traces import NOWHERE, Observed, Queries
from mobility_core.traces.within import Within

_TOLERANCE = 1e-5
_AHEAD = (1, 2, 3, 30)  # steps


class PredictorContract(ModelContract):
    """Subclass it under a name that begins with `Test`, and set `model` and perhaps `settings`."""

    @pytest.fixture
    def queries(self) -> Queries:
        """One after each step of some users. One user has no group, and some go where nobody went in training."""
        seen = wanderers(6, seed=1, places=SIZE)
        seen = replace(seen, group=np.append(NOWHERE, seen.group[1:]))
        assert UNVISITED in seen.location
        return Queries(seen, last=np.arange(len(seen)), ahead=np.resize(_AHEAD, len(seen)))

    def test_it_ranks_all_locations_from_any_history(self, fitted: Predictor[Any], queries: Queries) -> None:
        for asked in (queries, _as_of_moments(queries)):
            probabilities = fitted.probabilities(asked)
            _assert_distributions(probabilities, len(queries))
            assert (probabilities > 0).all(), "No location may be ruled out."

    def test_its_next_place_is_any_but_the_present_one(self, fitted: Predictor[Any], queries: Queries) -> None:
        is_present = np.arange(SIZE) == queries.present_place[:, None]
        for asked in (queries, _as_of_moments(queries)):
            probabilities = fitted.next_place_probabilities(asked)
            _assert_distributions(probabilities, len(queries))
            assert ((probabilities == 0) == is_present).all()

    def test_the_caller_may_change_an_answer(self, fitted: Predictor[Any], queries: Queries) -> None:
        probabilities = fitted.probabilities(queries)
        before = probabilities.copy()
        probabilities[:] = 0
        assert_allclose(fitted.probabilities(queries), before, atol=_TOLERANCE)

    def test_queries_with_one_key_have_one_answer(self, fitted: Predictor[Any], queries: Queries) -> None:
        probabilities = fitted.probabilities(queries)
        keys = distinct(fitted.keys(queries))
        assert_allclose(probabilities[keys.first][keys.inverse], probabilities, atol=_TOLERANCE)

    def test_it_answers_no_queries(self, fitted: Predictor[Any], queries: Queries) -> None:
        assert best(fitted, queries[:0], 3).locations.shape == (0, 3)

    def test_it_is_the_same_after_saving_without_pickle(
        self, fitted: Predictor[Any], restored: Predictor[Any], queries: Queries
    ) -> None:
        assert_allclose(restored.probabilities(queries), fitted.probabilities(queries), atol=1e-6)

    @pytest.mark.parametrize("size", [1, 7])
    def test_the_batch_changes_nothing(self, fitted: Predictor[Any], queries: Queries, size: int) -> None:
        pieces = [fitted.probabilities(queries[start : start + size]) for start in range(0, len(queries), size)]
        assert_allclose(np.concatenate(pieces), fitted.probabilities(queries), atol=_TOLERANCE)

    def test_neither_the_answer_nor_anything_later_changes_a_prediction(
        self, fitted: Predictor[Any], queries: Queries
    ) -> None:
        seen = queries.traces
        assert seen.within is not None
        for row in range(0, len(seen), 5):
            is_later = np.arange(len(seen)) > row
            changed = replace(
                seen,
                location=(seen.location + is_later) % SIZE,
                step=seen.step + 5 * is_later,
                within=Within(*np.where(is_later, 1, astuple(seen.within))),
            )
            query = queries[row : row + 1]
            expected = fitted.probabilities(query)
            for other in (changed, seen.where(~is_later)):
                assert_allclose(fitted.probabilities(replace(query, traces=other)), expected, atol=_TOLERANCE)


def _as_of_moments(queries: Queries) -> Queries:
    """As scoring asks: in the middle of each user's last step, or after a silence."""
    silent_steps = queries.last % queries.ahead
    until = queries.traces.step[queries.last] + silent_steps + 0.5
    return replace(queries, observed=Observed(since=until - 5 - silent_steps, until=until))


def _assert_distributions(probabilities: Floats, count: int) -> None:
    assert probabilities.shape == (count, SIZE)
    assert probabilities.dtype == np.float32
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)

"""What every next-location model in the catalog must do."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from mobility_core import SettingsError
from mobility_core.arrays import distinct
from mobility_core.models.base import Run
from mobility_core.models.catalog import CATALOG
from mobility_core.models.ranking import best
from mobility_core.models.store import create
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Observed, Queries
from mobility_core.traces.within import Within
from tests.toys import line, traces

SIZE = 9  # the last location is never visited in training
PREDICTORS = [name for name, entry in CATALOG.items() if entry.predicts]


def wanderers(count, seed, size=SIZE - 1):
    random = np.random.default_rng(seed)
    trips = [
        [int(at) if random.random() < 0.85 else None for at in random.integers(size, size=12)] for _ in range(count)
    ]
    seen = traces(trips, [VALIDATION if trip % 5 == 0 else TRAIN for trip in range(count)])
    columns = random.integers([0, 0, 0, 50, 1], [size, size, 50, 100, 9], (len(seen), 5)).T
    return replace(seen, within=Within(*columns))


@pytest.fixture(scope="module", params=PREDICTORS)
def fitted(request):
    settings = {"max_epochs": 1} if CATALOG[request.param].network else {}
    model = create(request.param, line(SIZE, window=3), settings)
    model.fit(wanderers(60, seed=0), Run())
    return request.param, settings, model


@pytest.fixture
def model(fitted):
    _, _, model = fitted
    return model


@pytest.fixture
def queries():
    seen = wanderers(6, seed=1, size=SIZE)
    seen = replace(seen, group=np.append(NOWHERE, seen.group[1:]))
    assert SIZE - 1 in seen.location
    return Queries(seen, np.arange(len(seen)), 1 + np.arange(len(seen)) % 3)


def test_it_ranks_all_locations_from_any_history(model, queries):
    probabilities = model.probabilities(queries)
    assert probabilities.shape == (len(queries), SIZE)
    assert probabilities.dtype == np.float32
    assert (probabilities > 0).all()
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_queries_with_one_key_have_one_answer(model, queries):
    probabilities = model.probabilities(queries)
    keys = distinct(model.keys(queries))
    np.testing.assert_allclose(probabilities[keys.first][keys.inverse], probabilities, atol=1e-5)


def test_it_answers_no_queries(model, queries):
    assert best(model, queries[:0], 3).locations.shape == (0, 3)


def test_it_is_the_same_after_saving_without_pickle(fitted, queries, tmp_path):
    name, settings, model = fitted
    np.savez(tmp_path / "state.npz", allow_pickle=False, **model.state())
    again = create(name, model.domain, settings)
    again.restore(dict(np.load(tmp_path / "state.npz")))
    np.testing.assert_allclose(again.probabilities(queries), model.probabilities(queries), atol=1e-6)


@pytest.mark.parametrize("size", [1, 7])
def test_the_batch_changes_nothing(model, queries, size):
    pieces = [model.probabilities(queries[start : start + size]) for start in range(0, len(queries), size)]
    np.testing.assert_allclose(np.concatenate(pieces), model.probabilities(queries), atol=1e-5)


def test_neither_the_answer_nor_anything_later_changes_a_prediction(model, queries):
    seen = queries.traces
    for row in range(0, len(seen), 4):
        later = np.arange(len(seen)) > row
        changed = replace(seen, location=(seen.location + later) % SIZE, step=seen.step + 5 * later)
        changed = replace(changed, within=Within(*np.where(later, 1, astuple(seen.within))))
        one = queries[row : row + 1]
        for other in (changed, seen.where(~later)):
            np.testing.assert_allclose(
                model.probabilities(replace(one, traces=other)), model.probabilities(one), atol=1e-5
            )


def test_it_refuses_an_unknown_setting_by_name(fitted):
    name, _, _ = fitted
    with pytest.raises(SettingsError, match=f"models.{name}.unit_count is not a setting"):
        create(name, line(3), {"unit_count": 3})


def test_its_next_place_is_any_but_the_present_one(model, queries):
    until = queries.traces.step[queries.last] + 0.5 + queries.last % 3
    for observed in (None, Observed(since=until - 5, until=until)):
        probabilities = model.next_place_probabilities(replace(queries, observed=observed))
        assert probabilities.dtype == np.float32
        assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)
        assert ((probabilities == 0) == (np.arange(SIZE) == queries.present_place[:, None])).all()

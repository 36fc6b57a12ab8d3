"""What every translator in the catalog must do."""

from dataclasses import replace

import numpy as np
import pytest

from mobility_core.errors import SettingsError
from mobility_core.models.catalog import CATALOG
from mobility_core.models.paired import read_corpus, train_translator
from mobility_core.models.store import fit_and_save
from mobility_core.traces.split import TEST
from tests.translation.worlds import PAIR, linked, wanderers

TRANSLATORS = [name for name, entry in CATALOG.items() if entry.translates]


@pytest.fixture(scope="module", params=TRANSLATORS)
def models(request, world, tmp_path_factory):
    """The model as it was fitted, and as it was saved."""
    (dataset, links), name, fresh = world, request.param, []

    def fit(model, run):
        model.fit(read_corpus(dataset, links, PAIR) if CATALOG[name].per_pair else dataset.training_traces(), run)
        fresh.append(model)

    settings = {"max_epochs": 1} if CATALOG[name].network else None
    if name == "encdec":
        settings["decoding"] = "marginal"
    return fit_and_save(name, dataset, settings, tmp_path_factory.mktemp(name) / "model", fit), fresh[0]


@pytest.fixture
def model(models):
    saved, _ = models
    return saved.model


@pytest.fixture
def pairs(world):
    _, links = world
    return links.read(PAIR, TEST)[:40]


def assert_valid(answer, count, horizon):
    paths, chances = answer
    assert paths.shape == chances.shape == (count, horizon)
    assert paths.dtype.kind == "i"
    assert ((paths >= 0) & (paths < 70)).all()
    assert (np.isnan(chances) | ((chances > 0) & (chances <= 1))).all()


def assert_same(one, other):
    np.testing.assert_array_equal(one[0], other[0])
    np.testing.assert_allclose(one[1], other[1], atol=1e-5)


def test_it_translates_and_leaves_its_input_alone(model, pairs):
    before = pairs.source.copy()
    answer = model.translate(pairs.sources)
    assert_valid(answer, 40, 3)
    assert not np.shares_memory(answer.locations, pairs.source)
    assert (pairs.source == before).all()
    assert model.knows(pairs.sources.start).all()


def test_it_reloads_from_its_folder(models, pairs):
    saved, fresh = models
    assert_same(saved.model.translate(pairs.sources), fresh.translate(pairs.sources))


def test_a_start_that_nobody_visited_does_not_crash_it(models, pairs):
    saved, _ = models
    sources = replace(pairs.sources, locations=69 - pairs.source)
    assert_valid(saved.model.translate(sources), 40, 3)
    if saved.entry.per_pair and saved.name != "cp":
        assert not saved.model.knows(sources.start).any()


def test_no_sources_give_no_translations(model, pairs):
    assert_valid(model.translate(pairs.sources[:0]), 0, 3)


def test_the_batch_changes_nothing(model, pairs):
    parts = [model.translate(pairs.sources[part]) for part in (slice(1), slice(1, 8), slice(8, None))]
    assert_same(model.translate(pairs.sources), [np.concatenate(part) for part in zip(*parts, strict=True)])


@pytest.mark.parametrize("columns", [[0, 1], [0, 1, 2, 3, 3]])
def test_it_takes_another_horizon(model, pairs, columns):
    assert_valid(model.translate(replace(pairs.sources, locations=pairs.source[:, columns])), 40, len(columns) - 1)


def test_the_answer_cannot_change_a_translation(model, pairs):
    other = replace(pairs, target=69 - pairs.target, random=69 - pairs.random, partner=pairs.partner + 1)
    assert_same(model.translate(pairs.sources), model.translate(other.sources))


@pytest.mark.parametrize("name", [name for name in TRANSLATORS if CATALOG[name].per_pair and name != "encdec"])
def test_test_users_cannot_change_a_model(world, tmp_path, name):
    dataset, links = world
    trips = [
        (user, group, first, path[::-1] if dataset.splitter.draw(np.array([user])) == TEST else path)
        for user, group, first, path in wanderers(300)
    ]
    other = linked(tmp_path, trips, size=70, horizon=3, shards=2)
    assert other[1].read(PAIR, TEST).target.tolist() != links.read(PAIR, TEST).target.tolist()
    one = train_translator(name, dataset, links, PAIR, None, tmp_path / "one")
    assert train_translator(name, *other, PAIR, None, tmp_path / "other").info["digest"] == one.info["digest"]


def test_a_model_of_all_the_traces_is_not_fitted_to_a_pair(world, tmp_path):
    with pytest.raises(SettingsError, match="once to all the traces"):
        train_translator("stay", *world, PAIR, None, tmp_path / "stay")

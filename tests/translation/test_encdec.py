import numpy as np
import pytest
from keras import ops

from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.models.networks import encdec
from mobility_core.models.networks.top_k import BLOCK, top_k
from mobility_core.models.paired import train_translator
from mobility_core.traces.split import TEST
from tests.translation.worlds import PAIR, fitted, linked, pairs_of, wanderers


def planted(count, seed):
    """The target is always three places further round a ring of twelve than the source, which jumps at random."""
    source = np.random.default_rng(seed).integers(12, size=(count, 5))
    return pairs_of(source, np.column_stack([source[:, 0], (source[:, 1:] + 3) % 12]))


def test_it_learns_a_planted_rule():
    model, test = fitted("encdec", 12, planted(2000, 0), planted(200, 1), {"max_epochs": 12}), planted(500, 2)
    assert (model.translate(test.sources).locations == test.target[:, 1:]).mean() > 0.95


@pytest.fixture(scope="module")
def independent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("independent")
    dataset, links = linked(folder, wanderers(1600), size=6, horizon=3)
    settings = {"marginal": None, "encdec": {"max_epochs": 4}}
    models = {name: train_translator(name, dataset, links, PAIR, settings[name], folder / name) for name in settings}
    return dataset, links, models


def test_it_gains_nothing_against_random_partners_when_the_groups_are_independent(independent):
    dataset, links, models = independent
    summary = evaluate_translation(dataset, links, PAIR, models, 0).summary["encdec"]
    assert summary["gain_random_partner"] < 0.01
    assert summary["gain"] > 0.05  # it did learn all that there is: that linking picks a similar radius


def test_greedy_decoding_is_the_network_fed_its_own_outputs(independent):
    _, links, models = independent
    model = models["encdec"].model
    source = links.read(PAIR, TEST).source[:100]
    paths, chances = model.decode(source, 1)
    again, losses = model.teacher_forced(pairs_of(source, np.column_stack([source[:, 0], paths])))
    assert (again == paths).all()
    np.testing.assert_allclose(np.exp(-losses), chances, atol=1e-5)


def test_beams_add_up_all_the_paths_to_a_location(independent):
    _, _, models = independent
    model = models["encdec"].model
    window = [0, 1, 1, 2]
    targets = [[0, first, second, 0] for first in range(6) for second in range(6)]
    losses = model.teacher_forced(pairs_of([window] * 36, targets)).losses
    second = np.exp(-losses[:, :2].sum(axis=1)).reshape(6, 6).sum(axis=0)
    paths, chances = model.decode(np.array([window]), 6)
    assert (paths[0, 1], chances[0, 1]) == (second.argmax(), pytest.approx(second.max(), abs=1e-5))


@pytest.mark.parametrize("k", [1, 3, 8])
def test_the_search_by_blocks_is_exact(k):
    values = np.random.default_rng(k).random((50, 5 * BLOCK), np.float32)
    found = top_k(ops.convert_to_tensor(values), k)
    assert (ops.convert_to_numpy(found.indices) == np.argsort(-values, axis=1)[:, :k]).all()
    assert (ops.convert_to_numpy(found.values) == -np.sort(-values, axis=1)[:, :k]).all()


def test_the_preset_gives_the_size_in_the_paper():
    settings = encdec.EncdecSettings.parse({"preset": "paper", "units": 64})
    assert (settings.embedding, settings.units, settings.decoding) == (150, 4000, "greedy")

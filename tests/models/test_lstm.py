"""The paper's network, and through it the training loop."""

import random

import keras
import numpy as np
import pytest

from mobility_core.errors import SettingsError
from mobility_core.models.base import Run
from mobility_core.models.networks import training
from mobility_core.models.networks.checkpoints import save_checkpoint
from mobility_core.models.networks.layers import LocationSoftmax, inclusion_probabilities
from mobility_core.models.ranking import best
from mobility_core.models.store import create
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries
from tests.toys import line, traces

SMALL = {"units": 32, "embedding": 16, "layers": 1, "batch_size": 64, "learning_rate": 0.03}


def trips(count, seed, planted):
    """Among six locations. With `planted`, a step is the one three before it, plus one."""
    paths = np.random.default_rng(seed).integers(6, size=(count, 8))
    for step in range(3, 8 * planted):
        paths[:, step] = (paths[:, step - 3] + 1) % 6
    return traces(paths.tolist(), [VALIDATION if trip % 5 == 0 else TRAIN for trip in range(count)])


def fit(data, run, **settings):
    model = create("lstm", line(6, window=3), SMALL | settings)
    model.fit(data, run)
    return model


def accuracy(model, data):
    last = data.examples(3, TRAIN)
    return (best(model, Queries.of(data, last), 1).locations[:, 0] == data.location[last + 1]).mean()


@pytest.mark.parametrize("settings", [{}, {"every_step": False, "layers": 2}, {"softmax_samples": 2}])
def test_it_learns_a_planted_rule_that_gmm_cannot_see(settings):
    model = fit(trips(600, 0, planted=True), Run(), max_epochs=12, **settings)
    assert accuracy(model, trips(200, 1, planted=True)) > 0.95


def test_on_noise_it_stops_early_and_keeps_its_best_weights():
    run, data = Run(), trips(300, 0, planted=False)
    model = fit(data, run, max_epochs=300)
    assert len(run.history) < 15
    assert accuracy(model, trips(400, 1, planted=False)) < 0.21
    kept = training.validation(model, data, data.examples(3, VALIDATION))()["val_loss"]
    assert kept == pytest.approx(min(row["val_loss"] for row in run.history), abs=1e-5)


def test_an_interrupted_fit_resumes_and_ends_with_the_same_weights(tmp_path, monkeypatch):
    data = trips(600, 0, planted=True)
    checkpoint = tmp_path / "fit.npz"
    whole = fit(data, Run(), max_epochs=8)

    def die_in_round_two(network, best, run):
        if len(run.history) == 2:
            raise KeyboardInterrupt
        save_checkpoint(network, best, run)

    monkeypatch.setattr(training, "save_checkpoint", die_in_round_two)
    with pytest.raises(KeyboardInterrupt):
        fit(data, Run(checkpoint=checkpoint), max_epochs=8)
    saved = []
    monkeypatch.setattr(training, "save_checkpoint", lambda network, best, run: saved.append(len(run.history)))
    resumed = fit(data, Run(checkpoint=checkpoint), max_epochs=8)
    assert saved[0] == 2
    for name, weights in whole.state().items():
        np.testing.assert_allclose(resumed.state()[name], weights, atol=1e-4)


def test_a_fit_depends_on_its_seed_and_not_on_the_generators_of_its_host():
    data = trips(100, 0, planted=True)

    def fitted_weights(seed):
        random.random()
        state = fit(data, Run(), max_epochs=1, softmax_samples=2, seed=seed).state()
        return np.concatenate([weights.ravel() for weights in state.values()])

    first = fitted_weights(seed=1)
    np.testing.assert_allclose(fitted_weights(seed=1), first, atol=1e-5)
    assert not np.allclose(fitted_weights(seed=2), first, atol=1e-2)


def test_a_fit_that_diverges_names_the_setting_to_lower():
    run = Run("lstm", settings_prefix="models.lstm.")
    with pytest.raises(SettingsError, match=r"Lower models\.lstm\.learning_rate"):
        fit(trips(100, 0, planted=True), run, max_epochs=3, learning_rate=1e30)


def test_no_location_is_drawn_with_a_chance_above_one():
    # Of three samples, the weights 100 and 10 each take a whole one. The others share the third.
    chances = inclusion_probabilities(np.array([1.0, 100, 2, 10, 1]), samples=3)
    assert chances == pytest.approx([0.25, 1, 0.5, 1, 0.25])


def test_the_sampled_denominator_is_unbiased():
    generator = np.random.default_rng(0)
    softmax = LocationSoftmax(60, 4, samples=12, seed=0)
    softmax.start_from(line(60), generator.dirichlet(np.full(60, 0.5)) + 1e-4)
    vectors, answers = generator.normal(size=(1, 5, 4)).astype("float32") / 3, np.array([[0, 9, 20, 33, 59]], "int32")
    exact = keras.ops.sparse_categorical_crossentropy(answers[0], softmax.logits(vectors[0]), from_logits=True)
    sampled = np.mean([np.exp(softmax(vectors, answers)[0]) for _ in range(300)], axis=0)
    assert sampled == pytest.approx(np.exp(exact), rel=0.03)

"""The paper's network, and through it the training loop."""

import keras
import numpy as np
import pytest

from mobility_core.models.base import Run
from mobility_core.models.networks import training
from mobility_core.models.networks.layers import LocationSoftmax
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
    return (best(model, Queries.of(data, last), 1)[0][:, 0] == data.location[last + 1]).mean()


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
    data, checkpoint, save = trips(600, 0, planted=True), tmp_path / "fit.npz", training._checkpoint
    whole = fit(data, Run(), max_epochs=8)

    def die_in_round_two(network, best, run):
        if len(run.history) == 2:
            raise KeyboardInterrupt
        save(network, best, run)

    monkeypatch.setattr(training, "_checkpoint", die_in_round_two)
    with pytest.raises(KeyboardInterrupt):
        fit(data, Run(checkpoint=checkpoint), max_epochs=8)
    saved = []
    monkeypatch.setattr(training, "_checkpoint", lambda network, best, run: saved.append(len(run.history)))
    resumed = fit(data, Run(checkpoint=checkpoint), max_epochs=8)
    assert saved[0] == 2
    for name, weights in whole.state().items():
        np.testing.assert_allclose(resumed.state()[name], weights, atol=1e-4)


def test_the_sampled_denominator_is_unbiased():
    random = np.random.default_rng(0)
    softmax = LocationSoftmax(60, 4, samples=12, seed=0)
    softmax.start_from(line(60), random.dirichlet(np.full(60, 0.5)) + 1e-4)
    vectors, answers = random.normal(size=(1, 5, 4)).astype("float32") / 3, np.array([[0, 9, 20, 33, 59]], "int32")
    exact = keras.ops.sparse_categorical_crossentropy(answers[0], softmax.logits(vectors[0]), from_logits=True)
    sampled = np.mean([np.exp(softmax(vectors, answers)[0]) for _ in range(300)], axis=0)
    assert sampled == pytest.approx(np.exp(exact), rel=0.03)

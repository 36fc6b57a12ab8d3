"""The trees find planted rules, state what they achieve, and work as a user's own model."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mobility_core.models import trees
from mobility_core.models.store import create, train_predictor
from mobility_core.plugin import TRAIN, VALIDATION, Observed, Queries, Run
from mobility_core.traces.within import Within
from tests.toys import line, traces
from tests.translation.worlds import wanderers, write_dataset

SIZE = 12
QUICK = {"max_trees": 30, "candidates": 8, "learning_rate": 0.5}


def seen(paths):
    made = traces(paths, [VALIDATION if trip % 5 == 0 else TRAIN for trip in range(len(paths))])
    return replace(made, within=Within(made.location, made.location, *np.full((3, len(made)), 50)))


def fitted(paths, **settings):
    model = create("trees", replace(line(SIZE), min_users=5), QUICK | settings)
    model.fit(seen(paths), Run())
    return model


def ask(model, path, ahead=1, silent_steps=0):
    history = seen([path])
    until = history.step[-1:] + 1.0 + silent_steps
    queries = Queries(history, np.array([len(history) - 1]), np.array([ahead]), Observed(until - 100, until))
    return model.probabilities(queries)[0], model.next_place_probabilities(queries)[0]


def test_it_learns_that_users_return_to_a_home_of_their_own():
    random = np.random.default_rng(0)
    homes = random.integers(SIZE, size=400)
    model = fitted([[home if step % 2 == 0 else random.integers(SIZE) for step in range(10)] for home in homes])
    for home in (3, 9):
        next_step, _ = ask(model, [home, 5, home, 0, home, 7])
        assert next_step[home] > 0.9


def test_it_tells_the_next_step_from_a_later_one_and_from_the_next_place():
    model = fitted([[(user + step // 3) % SIZE for step in range(12)] for user in range(400)])
    next_step, next_place = ask(model, [4, 4, 4, 5])
    later, _ = ask(model, [4, 4, 4, 5], ahead=3)
    assert (next_step.argmax(), later.argmax(), next_place.argmax()) == (5, 6, 6)


def test_it_learns_what_a_silence_means():
    staying = [[user % SIZE] * 4 for user in range(500)]
    leaving = [[user % SIZE, None, None, (user + 1) % SIZE] for user in range(500)]
    model = fitted(staying + leaving + staying)
    assert ask(model, [4], ahead=3)[0].argmax() == 4
    assert ask(model, [4], ahead=3, silent_steps=2)[0].argmax() == 5


def test_it_is_not_sure_of_noise_also_where_the_answer_is_no_candidate():
    random = np.random.default_rng(0)
    model = fitted(random.integers(SIZE, size=(400, 10)).tolist(), candidates=4)
    others = seen(random.integers(SIZE, size=(200, 10)).tolist())
    last = others.examples(1, TRAIN)
    of_answer = model.probabilities(Queries.of(others, last))[np.arange(len(last)), others.location[last + 1]]
    assert -np.log(of_answer).mean() == pytest.approx(np.log(SIZE), abs=0.1)


def test_large_data_is_sampled(monkeypatch):
    counted = []
    count = trees.Crowd.count
    monkeypatch.setattr(trees, "MAX_ROWS", 1000)
    monkeypatch.setattr(trees.Crowd, "count", lambda *given: counted.append(len(given[0])) or count(*given))
    fitted([[user % SIZE] * 10 for user in range(1000)], max_trees=1)
    assert max(counted) == pytest.approx(1000, rel=0.3)

    many = seen([[user % SIZE] * 10 for user in range(1000)])
    examples = trees.draw_examples(many, line(SIZE), TRAIN, most=500, seed=0)
    assert (examples.queries.ahead == 1).sum() == pytest.approx(500, rel=0.2)


def test_a_copy_of_its_file_is_the_same_model(tmp_path, monkeypatch):
    text = Path(trees.__file__).read_text()
    library_imports = re.findall(r"^(?:from|import) (mobility_core\S*(?: import plugin)?)", text, re.M)
    assert set(library_imports) == {"mobility_core import plugin", "mobility_core.plugin"}

    monkeypatch.chdir(tmp_path)
    shutil.copy(trees.__file__, tmp_path)
    dataset = write_dataset(tmp_path / "data", wanderers(300), size=6)
    shipped = train_predictor("trees", dataset, QUICK, tmp_path / "shipped")
    copied = train_predictor("my_trees", dataset, QUICK | {"class": "trees:Trees"}, tmp_path / "copied")
    assert copied.entry.servable
    queries = Queries.of(dataset.training_traces(), np.arange(50))
    np.testing.assert_array_equal(copied.model.probabilities(queries), shipped.model.probabilities(queries))

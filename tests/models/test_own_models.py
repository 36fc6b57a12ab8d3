"""A user adds a model with one file in the package and one line in the catalog."""

import sys

import numpy as np
import pytest

from mobility_core import models
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.models.catalog import CATALOG, Entry
from mobility_core.models.paired import train_translator
from mobility_core.models.ranking import best
from mobility_core.models.store import train_predictor
from mobility_core.traces.split import TEST
from mobility_core.traces.traces import Queries
from tests.translation.worlds import PAIR, linked, wanderers

OWN_MODELS = """
import numpy as np

from mobility_core.models.base import Predictor, Translator
from mobility_core.section import Section


class AlwaysSettings(Section):
    location: int = 0


class Always(Predictor[AlwaysSettings]):
    Settings = AlwaysSettings

    def fit(self, traces, run):
        self.row = np.eye(self.domain.size, dtype=np.float32)[self.settings.location]

    def probabilities(self, queries):
        return np.tile(self.row, (len(queries), 1))

    def state(self):
        return {"row": self.row}

    def restore(self, state):
        self.row = state["row"]


class Backwards(Translator[Section]):
    def fit(self, corpus, run):
        pass

    def translate(self, sources):
        paths = sources.locations[:, :0:-1]
        return paths, np.ones(paths.shape, np.float32)
"""


@pytest.fixture
def world(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN_MODELS)
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    monkeypatch.setitem(CATALOG, "always", Entry("own:Always", predicts=True))
    monkeypatch.setitem(CATALOG, "backwards", Entry("own:Backwards", translates=True))
    yield linked(tmp_path / "data", wanderers(300), size=6, horizon=3)
    sys.modules.pop("mobility_core.models.own", None)


def test_a_predictor_is_fitted_saved_and_asked(world, tmp_path):
    dataset, _ = world
    saved = train_predictor("always", dataset, {"location": 4}, tmp_path / "always")
    queries = Queries.of(dataset.training_traces(), np.arange(3))
    assert best(saved.model, queries, 1).locations.tolist() == [[4], [4], [4]]


def test_a_translator_may_answer_with_a_plain_pair_of_arrays(world, tmp_path):
    dataset, links = world
    saved = train_translator("backwards", dataset, links, PAIR, None, tmp_path / "backwards")
    pairs = links.read(PAIR, TEST)
    figures = evaluate_translation(dataset, links, PAIR, {"backwards": saved}, min_count=0).summary["backwards"]
    expected = (pairs.source[:, [3, 2, 1]] == pairs.target[:, 1:]).mean()
    assert figures["accuracy"] == pytest.approx(expected, abs=1e-6)

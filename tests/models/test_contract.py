"""Every next-location model in the catalog keeps the contract, and the contract catches those that do not."""

import sys

from mobility_core.models.catalog import CATALOG
from mobility_core.testing import PredictorContract
from tests.workspaces import run

for name, entry in CATALOG.items():
    if entry.predicts:
        attributes = {"model": name, "settings": {"max_epochs": 1} if entry.network else {}}
        attributes["test_no_single_user_shows_in_what_it_serves"] = None  # test_planted_user.py fits them for longer
        globals()[f"Test_{name}"] = type(f"Test_{name}", (PredictorContract,), attributes)

PEEKING = """
import numpy as np

from mobility_core.plugin import Predictor
from mobility_core.testing import PredictorContract


class Peeking(Predictor):
    def fit(self, traces, run):
        pass

    def probabilities(self, queries):
        answers = queries.traces.location.take(queries.last + 1, mode="clip")
        return np.float32(np.eye(self.domain.size)[answers] / 2 + 0.5 / self.domain.size)


class TestPeeking(PredictorContract):
    model = Peeking
"""


def test_a_users_model_that_reads_the_answer_fails_that_test_alone(tmp_path):
    (tmp_path / "test_peeking.py").write_text(PEEKING)
    printed = run(tmp_path, sys.executable, "-m", "pytest", status=1)
    assert "FAILED test_peeking.py::TestPeeking::test_neither_the_answer_nor_anything_later" in printed
    assert " 1 failed, " in printed

"""The figures on all next steps, beside the papers' figures on those that follow a whole window."""

import shutil

import pytest

from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.result import served_figures
from mobility_core.models.store import train_predictor
from tests.translation.worlds import write_dataset

# With a window of 2, only the last step follows a whole window, and `stay` gets it right. Of all the four next steps,
# it gets that one and the one before.
PATH = [0, 1, None, 1, 2, None, 2, 2, 2]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("d"), [(user, "NL", 0, PATH) for user in range(200)], size=3, shards=2)


def test_all_next_steps_count_and_validation_is_on_them(dataset, tmp_path):
    stay = train_predictor("stay", dataset, None, tmp_path / "stay")
    figures = evaluate(dataset, {"stay": stay}, min_count=0).summary["stay"]
    assert (figures["accuracy"], figures["accuracy_all_steps"], figures["accuracy_validation"]) == (1, 0.5, 0.5)
    assert figures["examples_all_steps"] == 4 * figures["examples"]


def test_a_bundles_figures_are_those_of_its_served_form(dataset, tmp_path):
    whole = train_predictor("vgmm", dataset, None, tmp_path / "whole")
    shutil.copytree(train_predictor("stay", dataset, None, tmp_path / "stay").served.folder, whole.folder / "served")
    result = evaluate(dataset, {"m": whole}, min_count=0)
    assert list(result.summary) == list(result.tables["strata"]["model"].unique()) == ["m"]
    assert result.summary["m"]["accuracy_all_steps"] == 1
    assert served_figures(result.summary["m"])["accuracy_all_steps"] == 0.5
    assert served_figures(result.summary["m"])["accuracy_validation"] == 0.5

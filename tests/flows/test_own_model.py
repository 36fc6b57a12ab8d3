"""Users' own models in a workspace, from `params.yaml` to the report and the answers."""

import re
import shutil
import sys

import pandas as pd
import pytest

from flows.workspace.fingerprints import current_fingerprints
from flows.workspace.own_models import own_sources
from flows.workspace.params import read_changed
from flows.workspace.paths import TEMPLATE, Workspace
from flows.workspace.yaml_files import yaml_text
from mobility_core import SettingsError
from tests.workspaces import report, run, sets, write_export

COPIER = """
import numpy as np

from mobility_core.plugin import Translations, Translator


class Copier(Translator):
    servable = True

    def fit(self, corpus, run):
        pass

    def translate(self, sources):
        paths = sources.locations[:, 1:].copy()
        return Translations(paths, np.full(paths.shape, np.nan, np.float32))
"""
PYFUNC = """
import sys, mlflow, pandas
answers = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2]))
answers.to_csv("answers.csv")
"""


def example_in_the_docs():
    (code,) = re.findall(r"```python\n(# my_models\.py\n.*?)```", (TEMPLATE / "docs/models.md").read_text(), re.DOTALL)
    return code


def fingerprints(folder):
    workspace = Workspace(folder)
    return current_fingerprints(workspace.params, own_sources(workspace))


def test_only_the_models_that_run_a_changed_file_are_retrained(tmp_path):
    changes = ["models.one={class: 'one:One'}", "pair_models.two={class: 'two:Two'}", "studies=[withheld_starts]"]
    (tmp_path / "params.yaml").write_text(yaml_text(read_changed(TEMPLATE / "params.yaml", changes)))
    with pytest.raises(SettingsError, match=r"models\.one\.class: There is no file one\.py"):
        fingerprints(tmp_path)
    for name, text in {"one": "import helper", "two": "", "helper": ""}.items():
        (tmp_path / f"{name}.py").write_text(text)

    def changed_by(file):
        before = fingerprints(tmp_path)
        with (tmp_path / file).open("a") as opened:
            opened.write("\nchanged = True")
        return {name for name, now in fingerprints(tmp_path).items() if now != before[name]}

    assert changed_by("helper.py") == {"train-one", "version-one", "study-withheld_starts"}
    assert changed_by("two.py") == {"train_pairs-two", "version-two", "study-withheld_starts"}


def test_the_example_in_the_docs_keeps_the_contract(tmp_path):
    (test,) = re.findall(r"```python\n(# test_my.*?)```", (TEMPLATE / "docs/models.md").read_text(), re.DOTALL)
    (tmp_path / "my_models.py").write_text(example_in_the_docs())
    (tmp_path / "test_my_models.py").write_text(test)
    assert re.search(r"= \d+ passed in", run(tmp_path, sys.executable, "-m", "pytest"))


def test_own_models_are_compared_reported_and_registered_and_a_version_keeps_its_code(tmp_path):
    export = write_export(tmp_path / "export", users=1000)
    settings = sets(
        "window=3",
        "discretize.resolution_km=10",
        "translation={pairs: [[NL, DE]], horizon: 2}",
        "models={stay: {}, mine: {class: my_models:CommonMoves}}",
        "pair_models={my-copier: {class: 'copier:Copier'}}",
    )
    run(
        tmp_path, "mobility", "init", "w", "--events", export / "events.csv", "--cells", export / "cells.csv", *settings
    )
    folder = tmp_path / "w"
    (folder / "my_models.py").write_text(example_in_the_docs())
    (folder / "copier.py").write_text(COPIER)
    run(folder, "dvc", "repro")

    assert set(report(folder, "next_location")) == {"stay", "mine"}
    assert set(report(folder, "translation")["NL-DE"]) == {"stay", "my-copier"}
    page = (folder / "reports/index.html").read_text()
    assert ("my-copier" in page, "CommonMoves" in page) == (True, True)

    def scores():
        run(folder, "mobility", "score", export / "events.csv", "--model", "mine", "--out", "scores.csv")
        return pd.read_csv(folder / "scores.csv")

    first = scores()
    assert first["model"].str.endswith("(mine)").all()

    # The worse model of the next run is compared with the first version, which keeps the alias.
    worse = example_in_the_docs().replace("queries.current_location", "queries.current_location * 0")
    (folder / "my_models.py").write_text(worse)
    assert re.findall(r"Running stage '(train.*)'", run(folder, "dvc", "repro", "register")) == ["train@mine"]
    (folder / "my_models.py").unlink()
    pd.testing.assert_frame_equal(scores(), first)

    logged = {file.read_text(): file.parents[4] for file in (folder / "mlflow").rglob("code/my_models.py")}
    assert set(logged) == {example_in_the_docs(), worse}
    elsewhere = shutil.copytree(logged[example_in_the_docs()], tmp_path / "elsewhere" / "model").parent
    run(elsewhere, sys.executable, "-c", PYFUNC, "model", export / "events.csv")
    assert pd.read_csv(elsewhere / "answers.csv")["location"].equals(first["location"])

"""A version of a user's own model whose code no longer runs is named and skipped, and nothing marks it."""

import sys
from types import ModuleType

import pytest

from flows.registry import scoring
from flows.workspace.tasks import Task
from mobility_core.errors import DataError
from mobility_core.models.own.source import ClassSource
from mobility_core.models.store import train_predictor
from mobility_core.packing import write_bundle
from mobility_core.traces.dataset import Dataset
from tests.models.test_own_models import MODELS
from tests.registry.stores import NEXT

NEEDS_A_PACKAGE = """
import fancy


class Fancy(Always):
    def probabilities(self, queries):
        return fancy.polish(super().probabilities(queries))
"""
CANNOT_RUN = r"next-location/4 \(mine\) cannot run on this machine.*No module named 'fancy'.*`mobility promote"


@pytest.fixture
def fancy(store, tmp_path, monkeypatch):
    """An installed package, which version 4 of the store needs."""
    package = ModuleType("fancy")
    package.polish = lambda probabilities: probabilities
    monkeypatch.setitem(sys.modules, "fancy", package)
    (tmp_path / "mine.py").write_text(MODELS + NEEDS_A_PACKAGE)
    with store.open() as registry:
        workspace = registry.workspace
        dataset = Dataset(workspace.data)
        saved = train_predictor("mine", dataset, {"class": ClassSource.find("mine:Fancy", tmp_path)}, tmp_path / "fit")
        cells = workspace.records / "cells.parquet"
        bundle = write_bundle(tmp_path / "bundle", saved, dataset, cells, workspace.params.settings)
        registry.register(NEXT, store.client.get_model_version(NEXT, "1").run_id, bundle, tags={})
    return package


def test_a_version_that_cannot_run_never_becomes_champion_and_gives_way_unless_it_is_pinned(store, fancy, caplog):
    before = store.champion()
    del sys.modules["fancy"]
    with pytest.raises(DataError, match=CANNOT_RUN):
        store.promote(4)
    store.move_in_mlflow(4)
    assert any(change.startswith("Refused version 4") for change in store.retrain()["changes"])
    assert store.champion() == before

    sys.modules["fancy"] = fancy  # as on a teammate's machine
    store.promote(4)
    del sys.modules["fancy"]
    store.retrain()
    assert store.champion() == (4, True)
    with store.open() as registry, pytest.raises(DataError, match=CANNOT_RUN):
        scoring.fetch(registry, Task(registry.workspace), "champion")

    store.unpin()
    caplog.clear()
    assert "the code of version 4 (mine) could not run" in store.retrain()["champion"]["why"]
    assert store.champion() == before
    assert caplog.text.count("next-location/4 (mine) cannot run on this machine") == 1
    assert "damaged" not in store.table()
    assert store.client.get_model_version(NEXT, "4").tags["decision"].startswith("Replaced.")


def test_a_champion_that_fails_only_when_it_is_asked_gives_way(store, fancy, caplog):
    before = store.champion()
    store.promote(4)
    store.unpin()
    del fancy.polish
    store.retrain()
    assert store.champion() == before
    assert "mine.probabilities cannot answer: it fails in line" in caplog.text

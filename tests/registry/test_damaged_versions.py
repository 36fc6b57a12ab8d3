"""A damaged version is named and skipped, and never becomes champion."""

import shutil
from contextlib import suppress

import pytest

from flows.orchestration import inbox
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError
from tests.registry.stores import NEXT
from tests.workspaces import run


@pytest.mark.parametrize("harm", ["a file", "its folder"])
def test_a_damaged_champion_gives_way_and_is_made_again(store, caplog, harm):
    champion = store.retrain()["champion"]
    if harm == "a file":
        store.damage(champion["version"])
    else:
        shutil.rmtree(store.files(champion["version"]))
    outcome = store.retrain()
    assert (outcome["champion"]["version"], outcome["champion"]["model"]) == (4, champion["model"])
    assert outcome["damaged"] == [champion["version"]]
    assert f"{NEXT}/{champion['version']} ({champion['model']}) is damaged" in caplog.text
    assert store.table().count("(damaged)") == 1


def test_a_pin_passes_from_a_damaged_version_to_its_copy(store):
    store.promote(3)
    store.damage(3)
    outcome = store.retrain()
    assert (outcome["champion"]["version"], outcome["champion"]["model"], outcome["pinned"]) == (4, "lstm", True)


def test_a_damaged_version_cannot_be_chosen_by_hand(store):
    before = store.champion()
    store.damage(3)
    with pytest.raises(DataError, match=r"next-location/3 \(lstm\) is damaged: model/state.npz"):
        store.promote(3)
    store.move_in_mlflow(3)
    assert any(change.startswith("Refused version 3") for change in store.retrain()["changes"])
    assert store.champion() == before


def test_scoring_names_a_damaged_version_in_one_line(released):
    released.damage(2)
    said = run(released.root, "mobility", "score", "../today.csv", "--out", "a.csv", status=65)
    assert said.startswith("Error: The bundle next-location/2 (lstm) is damaged: model/state.npz cannot be read.")
    assert "`mobility promote next-location VERSION`" in said
    assert len(said.splitlines()) == 1


def test_a_delivery_that_met_a_damaged_champion_is_tried_again_after_a_rollback(released):
    def refuse(records, out):
        raise DataError("The champion is damaged.")

    def waiting():
        return [each for each in inbox.find_arrivals(Workspace(released.root), 0).ready if "waiting" in each.path.name]

    (delivery,) = waiting()
    with suppress(DataError):
        inbox.deliver(delivery, {"predictions.csv": refuse})
    assert not waiting()
    released.promote(5)
    assert waiting()

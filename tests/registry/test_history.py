"""Decisions are kept, and each run says what it did itself."""

from unittest import mock

import pytest

from flows.registry.history import current_user
from flows.registry.versions import Registry
from flows.workspace.paths import Workspace
from flows.workspace.results import promotion_text
from flows.workspace.tasks import Task
from tests.registry.stores import NEXT
from tests.workspaces import report


def test_every_decision_is_kept_with_its_versions_its_maker_and_its_figures(store):
    (first,) = store.decisions()
    best = store.retrain()["challenger"]
    store.client.update_registered_model(NEXT, "Owned by the tourism team.")
    store.retrain(best)
    store.promote(first.after)
    store.retrain()
    store.client.delete_model_version(NEXT, "4")

    decisions = store.decisions()
    assert decisions[0] == first
    assert [(each.action, each.before, each.after) for each in decisions[1:]] == [
        ("Promoted", first.after, 4),
        ("Pinned", 4, first.after),
        ("Did not promote", first.after, first.after),
    ]
    figures = report(store.root, "next_location")[best]
    served = figures.get("served_accuracy_validation", figures["accuracy_validation"])
    assert decisions[1].figures["accuracy"] == decisions[1].figures["its_accuracy"] == served
    assert decisions[2].by == f"{current_user()}, with mobility promote"
    assert all(each.sentence in store.table(history=True) for each in decisions)

    status, _, users_text = store.client.get_registered_model(NEXT).description.splitlines()
    assert status.startswith(f"Status: Version {first.after} ({best}) has served since")
    assert status.endswith("because it was chosen by hand. It is pinned.")
    assert users_text == "Owned by the tourism team."
    assert store.client.get_model_version(NEXT, str(first.after)).description == status
    assert f"{best} ranks above it" in store.client.get_model_version(NEXT, "3").description


def test_a_run_that_changed_nothing_says_so(store, caplog):
    task = Task(Workspace(store.root))
    assert "Promoted" in promotion_text(task)
    caplog.set_level("INFO", "flows")
    for _ in ("by reading the registry", "by its receipt"):
        caplog.clear()
        assert store.retrain()["changes"] == []
        for said in (promotion_text(task), caplog.text):
            assert "This run changed nothing in the registry." in said
            assert "Promoted" not in said
    assert len(store.decisions()) == 1


@pytest.mark.parametrize("moved", [False, True])
def test_an_interrupted_promotion_is_no_pin_and_is_recorded_once(store, moved):
    best = store.retrain()["challenger"]
    set_alias = Registry.set_alias

    def interrupt(registry, name, alias, number):
        if alias != "champion" or moved:
            set_alias(registry, name, alias, number)
        if alias == "champion":
            raise KeyboardInterrupt

    with mock.patch.object(Registry, "set_alias", interrupt), pytest.raises(KeyboardInterrupt):
        store.retrain(best)
    store.retrain()
    assert store.champion() == (4, False)
    assert [decision.action for decision in store.decisions()] == ["Promoted", "Promoted"]
    assert "Version 4" in store.client.get_registered_model(NEXT).description


def test_the_runs_of_one_retraining_share_a_tag(store):
    with (store.root / "data/code/train-stay").open("a") as fingerprint:
        fingerprint.write("changed")
    store.retrain()
    client = store.client
    runs = client.search_runs([client.get_experiment_by_name(NEXT).experiment_id], order_by=["start_time"])
    first, *others, later = [run.data.tags["retraining"] for run in runs]
    assert others == [first, first]
    assert later > first

"""A choice by hand holds, however it was made, and reaches the translations."""

import pytest

from flows.registry import publishing, scoring
from flows.registry.decisions import catch_up
from flows.registry.rollback import general_translator
from flows.workspace.locking import lock_workspace
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from tests.registry.stores import NEXT, PAIR
from tests.workspaces import run


def translators(store):
    """The numbers of the versions that translate: of the pair, and of next location for all other groups."""
    with store.open() as registry:
        of_pair = scoring.fetch(registry, Task(registry.workspace, ("NL", "DE")), "champion")
        return int(of_pair.label.split()[0].removeprefix(f"{PAIR}/")), general_translator(registry).number


@pytest.fixture
def journey_serves(released):
    """The second fit of `journey` is the champion of both tasks, and nothing is pinned."""
    for name, number in ((PAIR, 4), (NEXT, 6)):
        released.promote(number, name)
        released.unpin(name)
    assert translators(released) == (4, 6)
    return released


def test_aliases_that_were_moved_in_mlflow_hold_until_they_are_unpinned(store):
    best = store.retrain("gmm")["challenger"]
    store.move_in_mlflow(3)
    store.move_in_mlflow(2, alias="gmm")
    assert "champion (pinned)" in store.table()
    assert "not yet recorded" in store.table(history=True)

    outcome = store.retrain()
    assert (outcome["champion"]["version"], outcome["pinned"], outcome["aliases"]["gmm"]) == (3, True, 2)
    assert "Pinned version 3 (lstm): it was chosen by hand, in MLflow." in outcome["changes"]

    store.unpin()
    outcome = store.retrain()
    assert (outcome["champion"]["model"], outcome["pinned"], outcome["aliases"]["gmm"]) == (best, False, 4)


@pytest.mark.parametrize("choose", ["promote", "move_in_mlflow"])
def test_a_retraining_under_way_does_not_undo_a_choice(store, monkeypatch, choose):
    validate = publishing.validate_next_location

    def choose_during_the_comparison(*arguments):
        getattr(store, choose)(3)
        return validate(*arguments)

    best = store.retrain()["challenger"]
    store.client.delete_registered_model_alias(NEXT, best)  # so that the only comparison is that with the champion
    monkeypatch.setattr(publishing, "validate_next_location", choose_during_the_comparison)
    outcome = store.retrain(best)
    assert (outcome["champion"]["version"], outcome["pinned"]) == (3, True)


def test_promote_does_not_wait_for_the_workspace(store):
    with lock_workspace(Workspace(store.root)):
        assert "is the champion, pinned" in run(store.root, "mobility", "promote", NEXT, "3")
    assert store.champion() == (3, True)


@pytest.mark.parametrize("delete", ["delete_registered_model_alias", "delete_model_version"])
def test_deleting_a_pinned_champion_leaves_a_vacancy_and_no_pin(store, delete):
    store.promote(3)
    getattr(store.client, delete)(NEXT, "champion" if "alias" in delete else "3")
    outcome = store.retrain()
    assert (outcome["champion"]["model"], outcome["pinned"]) == (outcome["challenger"], False)
    assert "Lost version 3: the alias or the version was deleted." in outcome["changes"]


def test_what_the_released_version_promoted_is_no_pin_and_what_was_moved_since_is(released):
    assert released.champion(PAIR) == (2, False)
    released.move_in_mlflow(3, PAIR)
    assert released.champion(PAIR) == (3, True)

    assert released.champion() == (2, True)
    released.client.set_registered_model_tag(NEXT, "pinned", "false")  # as its `--unpin` did
    assert released.champion() == (2, False)


@pytest.mark.parametrize("choose", ["promote", "move_in_mlflow"])
def test_a_rollback_reaches_the_translations_at_once(journey_serves, choose):
    store = journey_serves
    getattr(store, choose)(3)
    assert translators(store) == (1, 3)
    with store.open() as registry:
        catch_up(registry)
    assert store.champion(PAIR) == (1, True)

    store.promote(6)
    assert translators(store) == (4, 6)
    store.unpin()
    assert store.champion(PAIR) == (4, False)


def test_translations_follow_a_rollback_that_was_made_during_a_retraining(store, monkeypatch):
    """Next location goes back from version 3 just as the pair takes its own version of that fit."""
    store.promote(3)
    withdrawn_fit = store.client.get_model_version(NEXT, "3").tags["fit"]
    pair_champion, _ = store.champion(PAIR)
    publish = publishing._publish

    def roll_back_and_publish(publisher, logged):
        if publisher.task.pair:
            store.promote(2)
            store.client.set_model_version_tag(PAIR, str(pair_champion), "fit", withdrawn_fit)
        return publish(publisher, logged)

    monkeypatch.setattr(publishing, "_publish", roll_back_and_publish)
    store.retrain()
    successor, is_pinned = store.champion(PAIR)
    assert successor != pair_champion
    assert is_pinned


def test_a_rollback_to_a_model_that_does_not_translate_restores_the_earlier_translators(journey_serves):
    journey_serves.move_in_mlflow(6, alias="journey")
    journey_serves.promote(2)
    assert translators(journey_serves) == (2, 3)


def test_a_rollback_leaves_other_translations_and_those_pinned_by_hand(journey_serves):
    journey_serves.promote(4, PAIR)
    journey_serves.promote(3)
    assert translators(journey_serves) == (4, 3)

    journey_serves.promote(5, PAIR)
    journey_serves.unpin(PAIR)
    journey_serves.promote(6)
    journey_serves.promote(3)
    assert journey_serves.champion(PAIR) == (5, False)

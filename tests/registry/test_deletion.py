"""Deleting versions frees their files, and spares what is needed."""

from unittest import mock

import pytest

from flows.registry import deletion
from flows.registry.retiring import plan_retirement
from mobility_core.errors import SettingsError
from tests.registry.stores import NEXT, PAIR


def unneeded(store, keep_recent=1):
    with store.open() as registry:
        return {stored.label: stored for stored in deletion.unneeded_versions(registry, keep_recent)}


def delete(store, listed):
    with store.open() as registry:
        deletion.delete_versions(registry, listed.values())


def test_only_what_no_alias_or_recent_version_needs_is_deleted(released):
    assert unneeded(released, keep_recent=2) == {}
    listed = unneeded(released)
    assert list(listed) == [f"{NEXT}/1 (gmm)", f"{PAIR}/1 (journey)", f"{PAIR}/3 (encdec)"]
    folder = released.files(1)
    assert listed[f"{NEXT}/1 (gmm)"].size == sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())

    released.move_in_mlflow(3, PAIR, alias="ours")
    for _ in range(2):
        delete(released, listed)
    assert not folder.exists()
    assert (released.files(3, PAIR) / "MLmodel").exists()
    assert len(released.client.search_model_versions()) == 10
    assert unneeded(released) == {}


def test_the_former_champion_and_a_version_that_was_copied_stay(released):
    released.client.copy_model_version(f"models:/{NEXT}/1", "ours")
    released.promote(3, PAIR)
    released.promote(5, PAIR)
    assert list(unneeded(released)) == [f"{PAIR}/1 (journey)"]


def test_an_interrupted_deletion_is_finished_by_the_next(released):
    folder = released.files(1)
    with (
        mock.patch.object(deletion, "delete_artifacts", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        delete(released, unneeded(released))
    assert folder.exists()
    delete(released, unneeded(released))
    assert not folder.exists()


def test_a_format_is_not_retired_before_its_champions_have_successors(released):
    with released.open() as registry, pytest.raises(SettingsError, match="Run `dvc repro` first"):
        plan_retirement(registry, 1)


def test_a_list_of_training_users_goes_with_the_last_version_that_needs_it(store):
    (listed,) = (store.root / "data/trained_on").iterdir()
    with store.open() as registry:
        versions = [version for name in registry.names() for version in registry.versions(name)]
        for name in registry.names():
            for alias in registry.aliases(name):
                registry.set_alias(name, alias, None)
        *others, last = deletion.stored_versions(registry, versions)
        deletion.delete_versions(registry, others)
        assert listed.exists()
        deletion.delete_versions(registry, [last])
        assert not listed.exists()

"""Deleting versions, with the logged models and the files behind them. Runs and the history of decisions stay."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import mlflow

from flows.registry import store
from flows.registry.aliases import read_standing
from flows.registry.decisions import deciding
from flows.registry.mlflow_internals import delete_artifacts
from flows.registry.rollback import general_translator, pair_champion
from flows.registry.versions import CHAMPION, TRAINING_CHECKSUM, Registry, Version, or_none
from mobility_core.evaluation.trained_on import list_file

_MARK = "being_deleted"  # a tag of a logged model, by which a deletion that was interrupted is found again
_ABANDONED_AFTER_SECONDS = 24 * 3600  # a younger logged model may be about to become a version


@dataclass(frozen=True)
class StoredVersion:
    label: str
    size: int | None  # in bytes, and None on a team's server
    version: Version | None  # None if only its logged model is left
    logged_model: Any  # MLflow's `LoggedModel`, or None if that is gone


def unneeded_versions(registry: Registry, keep_recent: int = 3) -> list[StoredVersion]:
    """All but those in use, the former champion, and the newest `keep_recent` of each kind of model."""
    unneeded: list[Version] = []
    for name in registry.names():
        versions = [version for version in registry.versions(name) if "key" in version.tags]  # not a user's own
        last_move = read_standing(registry, name).last_move
        former_champion = last_move.before if last_move else None
        kept = {*_in_use(registry, name), former_champion}
        for version in versions:
            newer = [other for other in versions if other.model == version.model and other.number > version.number]
            if version.number not in kept and len(newer) >= keep_recent:
                unneeded.append(version)
    return stored_versions(registry, unneeded)


def stored_versions(registry: Registry, versions: Iterable[Version]) -> list[StoredVersion]:
    """These versions, and the logged models that an interruption left without a version.

    A version is left out if MLflow has copied it to another registered model, since the two share their files.
    """
    sources = [version.source for version in mlflow.search_model_versions()]
    stored = []
    for version in versions:
        is_shared = sources.count(version.source) > 1 or f"models:/{version.name}/{version.number}" in sources
        if not is_shared:
            logged_model = or_none(registry.client.get_logged_model, version.source.removeprefix("models:/"))
            stored.append(StoredVersion(version.label, _size(logged_model), version, logged_model))
    for name, model in _logged_models(registry):
        if model.model_uri not in sources and _is_left_over(registry, model):
            stored.append(StoredVersion(f"{name} ({model.name}, with no version)", _size(model), None, model))
    return stored


def delete_versions(registry: Registry, stored: Iterable[StoredVersion]) -> None:
    """Safe to interrupt and to repeat. A version that has come into use since it was listed stays."""
    client = registry.client
    for each in stored:
        version = each.version
        with deciding(registry):
            if version and version.number in _in_use(registry, version.name):
                continue
            model = each.logged_model and or_none(client.get_logged_model, each.logged_model.model_id)
            if model:
                client.set_logged_model_tags(model.model_id, {_MARK: "true"})
            if version:
                or_none(client.delete_model_version, version.name, str(version.number))
        if model:
            delete_artifacts(model.artifact_location)
            client.delete_logged_model(model.model_id)
        if version:
            _free_training_list(registry, version)


def _free_training_list(registry: Registry, deleted: Version) -> None:
    """The list of the users that a version trained on goes with the last version that trained on them."""
    checksum = deleted.tags.get(TRAINING_CHECKSUM)
    if checksum and not mlflow.search_model_versions(filter_string=f"tags.{TRAINING_CHECKSUM} = '{checksum}'"):
        list_file(registry.workspace.trained_on, checksum).unlink(missing_ok=True)


def _in_use(registry: Registry, name: str) -> set[int | None]:
    """The numbers of the versions that have an alias, or that translate because of a rollback."""
    aliases = registry.aliases(name)
    serving = [general_translator(registry), pair_champion(registry, name) if CHAMPION in aliases else None]
    return {*aliases.values(), *(version.number for version in serving if version and version.name == name)}


def _logged_models(registry: Registry) -> Iterator[tuple[str, Any]]:
    for name in registry.names():
        if experiment := registry.client.get_experiment_by_name(name):
            for model in mlflow.search_logged_models([experiment.experiment_id], output_format="list"):
                yield name, model


def _is_left_over(registry: Registry, model: Any) -> bool:
    """By a deletion or a registration. What a user has logged in a run of their own is never that."""
    if _MARK in model.tags:
        return True
    is_old = time.time() - model.creation_timestamp / 1000 > _ABANDONED_AFTER_SECONDS
    run = or_none(registry.client.get_run, model.source_run_id) if is_old and model.source_run_id else None
    return bool(run and "key" in run.data.tags and run.data.tags.get("model") == model.name)


def _size(logged_model: Any) -> int | None:
    if store.team_server():
        return None
    if not logged_model:
        return 0
    folder = Path(url2pathname(urlparse(logged_model.artifact_location).path))
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())

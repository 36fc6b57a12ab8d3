"""One task's fresh models into MLflow: runs, versions, aliases, and the decision on each version."""

import json
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from flows.registry import promotion
from flows.registry.promotion import Comparison, Decision
from flows.registry.runs import log_run, provenance
from flows.registry.versions import CHAMPION, Registry, Version
from flows.workspace.recipes import recipe
from flows.workspace.tasks import Task
from mobility_core.files import read_json
from mobility_core.hashing import digest
from mobility_core.packing import write_bundle
from mobility_core.records.settings import Input
from mobility_core.traces.dataset import Dataset


def publish(registry: Registry, task: Task, dataset: Dataset) -> dict[str, Any]:
    """Safe to repeat and to interrupt. Returns the task's entry in `reports/registry.json`."""
    runs = {name: log_run(registry.client, task, saved) for name, saved in task.models.items()}
    versions = {
        name: _register(registry, task, dataset, name, runs[name])
        for name, saved in task.models.items()
        if saved.entry.servable
    }
    duel = cache(partial(_duel, registry, task))

    def take(alias: str, name: str) -> Decision | None:
        """None if the version already has the alias."""
        holder = registry.find(task.name, alias)
        if holder and holder.number == versions[name].number:
            return None
        decision = promotion.contest(
            holder.label if holder else None, lambda: duel(name, holder.number if holder else 0)
        )
        registry.note(versions[name], f"decision.{alias}", json.dumps(asdict(decision)))
        return decision

    for name, version in versions.items():
        if (decision := take(name, name)) and decision.promoted:
            registry.point(name, version)

    accuracy = {name: figures["accuracy_validation"] for name, figures in task.summary.items()}
    champion, pinned = registry.find(task.name, CHAMPION), registry.pinned(task.name)
    challenger, verdicts = promotion.challenger(accuracy, champion.model if champion else None), {}
    for name, version in versions.items():
        standing = promotion.standing(name, accuracy)
        if champion and champion.number == version.number:
            verdicts[name] = version.tags.get("decision", "Champion.")
            continue
        if name != challenger:
            decision = Decision(False, f"{challenger} ranks above it" if challenger else "the champion stays")
        elif pinned:
            decision = Decision(False, "the champion is pinned")
        else:
            decision = take(CHAMPION, name) or Decision(False, "")
        verdicts[name] = f"{'Promoted' if decision.promoted else 'Not promoted'}: {standing}; {decision.reason}."
        registry.note(version, "decision", verdicts[name])
        registry.note(version, "accuracy_validation", str(accuracy[name]))
        if decision.promoted:
            registry.point(CHAMPION, version)

    champion = registry.require(task.name, CHAMPION)
    return {
        "pair": task.pair,
        "champion": {"version": champion.number, "model": champion.model, "why": champion.tags.get("decision", "")},
        "pinned": pinned,
        "aliases": dict(sorted(registry.aliases(task.name).items())),
        "versions": {name: version.number for name, version in versions.items()},
        "decisions": verdicts,
        "challenger": challenger,
        "runs": runs,
    }


def _register(registry: Registry, task: Task, dataset: Dataset, name: str, run_id: str) -> Version:
    workspace = task.workspace
    settings = workspace.params.settings
    translation = settings.translation.model_copy(update={"pairs": ()})  # other pairs make no new version of this one
    reading = Input.parse(read_json(workspace.records / "input.json"))
    settings = settings.model_copy(update={"input": reading, "translation": translation})
    cells, folder = workspace.records / "cells.parquet", registry.scratch / task.slug / name / "bundle"
    bundle = write_bundle(folder, task.models[name], dataset, cells, settings, task.pair)
    key = digest(recipe(workspace, name), folder / "bundle.json", cells)
    return registry.register(task.name, key, run_id, bundle, provenance(task, name))


def _duel(registry: Registry, task: Task, name: str, holder: int) -> Comparison:
    new, old = task.models[name], registry.bundle(registry.require(task.name, str(holder))).saved
    comparable = old.domain.clock.step_minutes == new.domain.clock.step_minutes
    result = task.contest({"new": new, "old": old} if comparable else {"new": new})
    return Comparison(result.accuracy.get("new"), result.accuracy.get("old"), result.examples)

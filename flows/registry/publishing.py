"""One task's fitted models into MLflow: a run for each, a version for each that can serve, and the aliases."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from flows.registry.promotion import Comparison, Decision, choose_challenger, decide, describe_standing
from flows.registry.pyfunc import ENTRY_POINT
from flows.registry.runs import log_run, provenance_tags
from flows.registry.versions import CHAMPION, Registry, Version
from flows.workspace.fingerprints import read_fingerprint, version_fingerprint_name
from flows.workspace.paths import Workspace
from flows.workspace.recipes import recipe_hash
from flows.workspace.tasks import Task
from mobility_core.evaluation.translation import validate_translation
from mobility_core.evaluation.validation_accuracy import validate_next_location
from mobility_core.files import read_json
from mobility_core.hashing import digest
from mobility_core.packing import write_bundle
from mobility_core.records.settings import Input
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links


def publish(registry: Registry, task: Task, dataset: Dataset) -> dict[str, Any]:
    """Safe to repeat and to interrupt. Returns the task's entry in `reports/registry.json`."""
    publisher = _Publisher(registry, task, dataset)
    run_ids = {name: log_run(registry.client, task, saved) for name, saved in task.models.items()}
    servable = [name for name, saved in task.models.items() if saved.entry.servable]
    versions = {name: publisher.register(name, run_ids[name]) for name in servable}
    for version in versions.values():
        publisher.offer_own_alias(version)

    earlier_champion = registry.find(task.name, CHAMPION)
    challenger = choose_challenger(publisher.accuracy, earlier_champion.model if earlier_champion else None)
    decisions = {
        name: publisher.offer_championship(version, earlier_champion, challenger) for name, version in versions.items()
    }

    champion = registry.require(task.name, CHAMPION)
    return {
        "pair": task.pair,
        "champion": {"version": champion.number, "model": champion.model, "why": champion.tags.get("decision", "")},
        "pinned": registry.is_pinned(task.name),
        "aliases": dict(sorted(registry.aliases(task.name).items())),
        "versions": {name: version.number for name, version in versions.items()},
        "decisions": decisions,
        "challenger": challenger,
        "runs": run_ids,
    }


@dataclass
class _Publisher:
    registry: Registry
    task: Task
    dataset: Dataset
    _comparisons: dict[tuple[int, int], Comparison] = field(default_factory=dict)  # by the two versions' numbers

    @cached_property
    def accuracy(self) -> dict[str, float]:
        """Of each of this run's models, on the validation examples."""
        return {name: figures["accuracy_validation"] for name, figures in self.task.summary.items()}

    def register(self, model: str, run_id: str) -> Version:
        """The same recipe, cell table, settings and code make no second version."""
        workspace = self.task.workspace
        folder = self.registry.scratch / self.task.slug / model / "bundle"
        cells = workspace.records / "cells.parquet"
        settings = _bundle_settings(workspace)
        bundle = write_bundle(folder, self.task.models[model], self.dataset, cells, settings, self.task.pair)
        code = read_fingerprint(workspace, version_fingerprint_name(model))
        key = digest(recipe_hash(workspace, model), folder / "bundle.json", cells, code, ENTRY_POINT)
        return self.registry.register(self.task.name, key, run_id, bundle, provenance_tags(workspace, model))

    def offer_own_alias(self, version: Version) -> None:
        """Each kind of model has an alias of its own name, for its best version."""
        alias = version.model
        holder = self.registry.find(self.task.name, alias)
        if not _is_same(holder, version) and self._challenge(alias, version, holder).promoted:
            self.registry.set_alias(alias, version)

    def offer_championship(self, version: Version, champion: Version | None, challenger: str | None) -> str:
        """Promote a version if the rules say so. Returns the decision in words, which the version keeps as a tag."""
        if _is_same(champion, version):
            return version.tags.get("decision", "Champion.")
        if challenger is None:
            decision = Decision(False, "the champion stays")
        elif version.model != challenger:
            decision = Decision(False, f"{challenger} ranks above it")
        elif self.registry.is_pinned(self.task.name):
            decision = Decision(False, "the champion is pinned")
        else:
            decision = self._challenge(CHAMPION, version, champion)

        outcome = "Promoted" if decision.promoted else "Not promoted"
        words = f"{outcome}: {describe_standing(version.model, self.accuracy)}; {decision.reason}."
        self.registry.set_tag(version, "decision", words)
        self.registry.set_tag(version, "accuracy_validation", str(self.accuracy[version.model]))
        if decision.promoted:
            self.registry.set_alias(CHAMPION, version)
        return words

    def _challenge(self, alias: str, version: Version, holder: Version | None) -> Decision:
        """Whether a version should take an alias. The decision and its figures become a tag of the version."""
        if holder is None:
            decision = Decision(True, "no version held the alias")
        else:
            numbers = (version.number, holder.number)
            if numbers not in self._comparisons:  # one version may hold both aliases
                self._comparisons[numbers] = self._compare(version, holder)
            decision = decide(holder.label, self._comparisons[numbers])
        self.registry.set_tag(version, f"decision.{alias}", json.dumps(asdict(decision)))
        return decision

    def _compare(self, version: Version, holder: Version) -> Comparison:
        new = self.task.models[version.model]
        old = self.registry.fetch(holder).saved
        models = {"new": new}
        if old.domain.clock.step_minutes == new.domain.clock.step_minutes:
            models["old"] = old
        if self.task.pair:
            result = validate_translation(self.dataset, Links(self.task.workspace.links), self.task.pair, models)
        else:
            result = validate_next_location(self.dataset, models)
        return Comparison(
            challenger=result.accuracy.get("new"), holder=result.accuracy.get("old"), examples=result.examples
        )


def _is_same(holder: Version | None, version: Version) -> bool:
    return holder is not None and holder.number == version.number


def _bundle_settings(workspace: Workspace) -> Settings:
    """With what the reader found out, and without the list of pairs, so that another pair makes no new version."""
    settings = workspace.params.settings
    settled_input = Input.parse(read_json(workspace.records / "input.json"))
    translation = settings.translation.model_copy(update={"pairs": ()})
    return settings.model_copy(update={"input": settled_input, "translation": translation})

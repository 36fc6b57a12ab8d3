"""A workspace's fitted models into MLflow: a run for each, a version for each that can serve, and the aliases."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from flows.registry.aliases import Standing, read_standing
from flows.registry.bundles import pack, version_key
from flows.registry.decisions import carry_out, catch_up, check_version, deciding, find_fault, report_failure
from flows.registry.history import Action, current_user
from flows.registry.promotion import Comparison, Verdict, choose_challenger, judge
from flows.registry.runs import log_run, provenance_tags
from flows.registry.versions import CHAMPION, TRAINING_CHECKSUM, Registry, Version
from flows.workspace.experiments import experiment_name
from flows.workspace.tasks import Task, tasks
from mobility_core.errors import OwnModelError
from mobility_core.evaluation.result import served_figures
from mobility_core.evaluation.selection import entries_of
from mobility_core.evaluation.trained_on import list_training_users
from mobility_core.evaluation.translation import validate_translation
from mobility_core.evaluation.validation_accuracy import validate_next_location
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links


@dataclass(frozen=True)
class Published:
    """What became of one task's models. The dictionaries are by model."""

    challenger: str | None
    runs: dict[str, str]
    versions: dict[str, int] = field(default_factory=dict)
    decisions: dict[str, str] = field(default_factory=dict)  # whether its version serves, in a sentence


def publish_all(registry: Registry) -> dict[Task, Published]:
    """Safe to repeat and to interrupt. A DVC experiment only logs its runs."""
    workspace = registry.workspace
    retraining = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"  # labels the runs and the versions that are new
    logged = {task: _log_runs(registry, task, retraining) for task in tasks(workspace)}
    if experiment_name():
        return logged

    dataset = Dataset(workspace.data)
    list_training_users(dataset, workspace.trained_on)
    with deciding(registry):
        catch_up(registry)
    published = {task: _publish(_Publisher(registry, task, dataset, retraining), runs) for task, runs in logged.items()}
    with deciding(registry):
        catch_up(registry)  # a pair may just have promoted the very model that was rolled back meanwhile
    return published


def _log_runs(registry: Registry, task: Task, retraining: str) -> Published:
    models = task.models
    return Published(
        challenger=choose_challenger(task.summary, entries_of(models)),
        runs={name: log_run(registry.client, task, saved, retraining) for name, saved in models.items()},
    )


def _publish(publisher: "_Publisher", logged: Published) -> Published:
    challenger = logged.challenger
    servable = [name for name, saved in publisher.task.models.items() if saved.entry.servable]
    versions = {name: publisher.register(name, logged.runs[name]) for name in servable}
    for name, version in versions.items():
        publisher.offer(name, version)  # each kind of model has an alias of its own name
    reasons = dict.fromkeys(versions, f"{challenger} ranks above it")
    if challenger:
        reasons[challenger] = publisher.offer(CHAMPION, versions[challenger])
    decisions = {name: publisher.describe(version, reasons[name]) for name, version in versions.items()}
    return replace(logged, versions={name: version.number for name, version in versions.items()}, decisions=decisions)


@dataclass
class _Publisher:
    registry: Registry
    task: Task
    dataset: Dataset
    retraining: str
    _comparisons: dict[tuple[int, int], Comparison] = field(default_factory=dict)  # by the two versions' numbers

    def register(self, model: str, run_id: str) -> Version:
        """The same recipe, cell table, settings and code make no second version, unless the first is damaged."""
        registry = self.registry
        workspace = self.task.workspace
        bundle = pack(self.task, model, self.dataset, registry.scratch)
        key = version_key(workspace, model, bundle)
        damaged = []
        for existing in reversed(registry.versions(self.task.name, key)):
            if not check_version(registry, existing):
                return existing
            damaged.append(existing)

        figures = served_figures(self.task.summary[model])
        tags = {name: str(value) for name, value in figures.items() if value is not None}
        tags |= {"key": key, "retraining": self.retraining, **provenance_tags(workspace, model)}
        tags[TRAINING_CHECKSUM] = self.dataset.summary["training_checksum"]
        version = registry.register(self.task.name, run_id, bundle, tags)
        for original in damaged:
            self._hand_pins_on(original, version)
        return version

    def offer(self, alias: str, version: Version) -> str:
        """Give a version the alias if the rules say so. Returns the reason, or nothing if it has the alias already."""
        registry = self.registry
        standing = read_standing(registry, self.task.name, alias)
        if standing.holder_number == version.number:
            return ""
        verdict = self._judge(standing, version)  # may take minutes, in which somebody may choose by hand
        with deciding(registry):
            present = read_standing(registry, self.task.name, alias)
            is_unchanged = (present.holder_number, present.is_pinned) == (standing.holder_number, standing.is_pinned)
            if is_unchanged and not present.unrecorded:
                self._record(present, version, verdict)
                return verdict.reason
            catch_up(registry)
        return self.offer(alias, version)

    def describe(self, version: Version, reason: str) -> str:
        """Whether a version serves, in a sentence. One that never has is given that sentence in MLflow too."""
        with deciding(self.registry):
            standing = read_standing(self.registry, self.task.name)
            if standing.holder_number == version.number:
                return "It is the champion."
            words = f"Not promoted: {reason or 'another version was chosen by hand'}."
            present = self.registry.require(version.name, str(version.number))
            self.registry.set_tag(present, "decision", words)
            if all(decision.before != version.number for decision in standing.decisions):
                self.registry.describe_version(present, f"This version does not serve. {words}")
        return words

    def _judge(self, standing: Standing, version: Version) -> Verdict:
        holder = standing.holder
        alone = {"accuracy": version.accuracy}
        is_best = f"it was the best model that could serve, with {version.accuracy:.4f} on validation"
        if failure := self.task.models[version.model].served.find_failure():  # as after `dvc pull`
            report_failure(self.registry, version, failure)
            return Verdict(False, "its code could not run", alone)
        if holder is None:
            return Verdict(True, is_best if standing.alias == CHAMPION else "no version had the alias", alone)
        if check_version(self.registry, holder):
            return Verdict(True, f"{holder.title} was damaged", alone)
        holder_fails = find_fault(self.registry, holder)
        if standing.is_pinned:  # also if its code fails, which it may not do for the teammate who pinned it
            return Verdict(False, f"{holder.title} was pinned", alone)
        if not holder_fails:
            try:
                return judge(holder.title, self._comparison(version, holder))
            except OwnModelError as error:  # the holder's, since the evaluation has asked the new one all this
                report_failure(self.registry, holder, str(error))
        return Verdict(True, f"the code of {holder.title} could not run", alone)

    def _comparison(self, version: Version, holder: Version) -> Comparison:
        numbers = (version.number, holder.number)
        if numbers not in self._comparisons:  # one version may hold both aliases
            self._comparisons[numbers] = self._compare(version, holder)
        return self._comparisons[numbers]

    def _compare(self, version: Version, holder: Version) -> Comparison:
        new = self.task.models[version.model].served
        old = self.registry.fetch(holder).saved
        models = {"new": new}
        if old.domain.clock.step_minutes == new.domain.clock.step_minutes:
            models["old"] = old
        workspace = self.task.workspace
        if pair := self.task.pair:
            result = validate_translation(self.dataset, Links(workspace.links), pair, models, workspace.trained_on)
        else:
            result = validate_next_location(self.dataset, models, workspace.trained_on)
        return Comparison(
            challenger=result.accuracy.get("new"), holder=result.accuracy.get("old"), examples=result.examples
        )

    def _record(self, standing: Standing, version: Version, verdict: Verdict) -> None:
        """The history gets every promotion, and each challenge to the champion once."""
        action = Action.PROMOTED if verdict.promoted else Action.NOT_PROMOTED
        decision = standing.decision(action, version, verdict.reason, by=_by_retraining(), figures=verdict.figures)
        is_repeated = any(earlier.sentence == decision.sentence for earlier in standing.recorded[-1:])
        if verdict.promoted or (standing.alias == CHAMPION and not is_repeated):
            carry_out(self.registry, decision)
        self.registry.set_tag(version, f"decision.{standing.alias}", json.dumps(asdict(verdict)))

    def _hand_pins_on(self, damaged: Version, copy: Version) -> None:
        """A pin on a damaged version goes to the version that is made again from the same recipe."""
        with deciding(self.registry):
            for alias in (CHAMPION, copy.model):
                standing = read_standing(self.registry, self.task.name, alias)
                if standing.is_pinned and standing.holder_number == damaged.number:
                    reason = f"it is a copy of {damaged.title}, which was pinned and is damaged"
                    decision = standing.decision(
                        Action.PINNED, copy, reason, by=_by_retraining(), follows=standing.follows
                    )
                    carry_out(self.registry, decision)


def _by_retraining() -> str:
    return f"{current_user()}, by retraining"

"""Carrying decisions out. Every move of an alias passes through here, so the history and the descriptions are whole."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from flows.registry.aliases import Standing, read_standing, read_standings
from flows.registry.history import Action, Decision, current_user, recording
from flows.registry.rollback import due_rollback
from flows.registry.versions import CHAMPION, Registry, Version
from mobility_core.files import write_text

log = logging.getLogger(__name__)

_PIN_AFTER = {Action.PINNED: True, Action.PROMOTED: False, Action.UNPINNED: False, Action.LOST: False}


@contextmanager
def deciding(registry: Registry) -> Iterator[None]:
    """Hold the aliases while they are read and moved. That is brief, so `mobility promote` need not wait."""
    with FileLock(registry.workspace.state / "aliases.lock"):
        yield


def carry_out(registry: Registry, decision: Decision) -> None:
    name = decision.name
    with recording(registry, decision):
        if decision.action in _PIN_AFTER:
            registry.set_pin_tag(name, decision.alias, _PIN_AFTER[Action(decision.action)])
        was_made_in_mlflow = registry.aliases(name).get(decision.alias) != decision.before
        if decision.after != decision.before and not was_made_in_mlflow:
            registry.set_alias(name, decision.alias, decision.after)
    if decision.alias == CHAMPION:
        _describe(registry, name)
        if decision.action in (Action.PROMOTED, Action.PINNED):
            registry.set_tag(registry.require(name, str(decision.after)), "decision", decision.sentence)
            if decision.before not in (None, decision.after) and (former := registry.find(name, str(decision.before))):
                registry.set_tag(former, "decision", f"Replaced. {decision.sentence}")
        write_text(registry.workspace.last_decision_file, decision.time)
    if not decision.is_routine or name not in registry.changes:  # a new version's own alias goes without saying
        registry.note_change(name, decision.sentence)


def catch_up(registry: Registry) -> None:
    """Record what was done in MLflow since the last decision, and let the translations follow it."""
    for name in registry.names():
        for standing in read_standings(registry, name):
            if standing.unrecorded:
                _adopt(registry, standing, standing.unrecorded)
        _describe(registry, name)  # in case the last decision was interrupted
    follow_rollback(registry)


def follow_rollback(registry: Registry) -> None:
    for name in registry.names():
        if decision := due_rollback(registry, name):
            carry_out(registry, decision)


def check_version(registry: Registry, version: Version) -> str | None:
    """What is wrong with a version's bundle, or None. A damaged version is named in the log, and gets a tag."""
    damage = registry.find_damage(version)
    if damage and version.label not in registry.damaged:
        registry.damaged[version.label] = version
        log.warning(f"{version.label} is damaged, and is skipped: {damage}.")
    registry.set_tag(version, "damaged", damage)
    return damage


def report_failure(registry: Registry, version: Version, failure: str) -> None:
    """Name a version whose own code fails. It gets no tag, since it may run on a machine that has other packages."""
    if version.label not in registry.failing:
        registry.failing.add(version.label)
        log.warning(f"{version.label} cannot run on this machine, and is skipped. {failure}")


def find_fault(registry: Registry, version: Version) -> str | None:
    """Why a version cannot answer here, in a clause, or None. The log has the details."""
    if damage := check_version(registry, version):
        return damage
    if failure := registry.fetch(version).saved.find_failure():
        report_failure(registry, version, failure)
        return "its code could not run"
    return None


def _adopt(registry: Registry, standing: Standing, decision: Decision) -> None:
    """An alias that was moved to a version that is damaged or cannot run goes back to where it was."""
    chosen = standing.holder if decision.action == Action.PINNED else None
    fault = chosen and find_fault(registry, chosen)
    former = registry.find(standing.name, str(decision.before)) if fault and decision.before else None
    if former and chosen and not find_fault(registry, former):
        registry.set_alias(standing.name, standing.alias, former.number)
        restored = read_standing(registry, standing.name, standing.alias)
        if restored.unrecorded:
            carry_out(registry, restored.unrecorded)
            restored = read_standing(registry, standing.name, standing.alias)
        reason = f"it was chosen by hand, in MLflow, but {fault}"
        decision = restored.decision(Action.REFUSED, chosen, reason, by=current_user())
    carry_out(registry, decision)


def _describe(registry: Registry, name: str) -> None:
    """Say in MLflow which version serves and why, and until when the former champion did."""
    standing = read_standing(registry, name)
    registry.describe_model(name, standing.why or "No version serves.")
    if standing.holder:
        registry.describe_version(standing.holder, standing.why)
    if (move := standing.last_move) and (former := registry.find(name, str(move.before))):
        registry.describe_version(former, f"This version served until {move.day}. {move.sentence}")

"""Retiring the versions of an old bundle format: their aliases go to their successors, and they are deleted."""

from dataclasses import dataclass

from flows.registry.aliases import read_standing
from flows.registry.decisions import carry_out, catch_up, deciding
from flows.registry.deletion import StoredVersion, delete_versions, stored_versions
from flows.registry.history import Action, current_user
from flows.registry.versions import CHAMPION, Registry, Version
from flows.workspace.tasks import tasks
from mobility_core.errors import SettingsError


@dataclass(frozen=True)
class Handover:
    alias: str
    holder: Version
    successor: Version | None  # None: its kind of model, or its pair, is no longer trained


@dataclass(frozen=True)
class Retirement:
    handovers: list[Handover]
    versions: list[StoredVersion]


def versions_of_format(registry: Registry, bundle_format: int) -> list[Version]:
    every_version = [version for name in registry.names() for version in registry.versions(name)]
    return [version for version in every_version if version.bundle_format == bundle_format]


def plan_retirement(registry: Registry, bundle_format: int) -> Retirement:
    """Changes nothing. Refuses to leave a task of the workspace without a champion."""
    task_names = {task.name for task in tasks(registry.workspace)}
    old_versions = versions_of_format(registry, bundle_format)
    handovers = []
    for holder in old_versions:
        aliases = [alias for alias, number in registry.aliases(holder.name).items() if number == holder.number]
        for alias in sorted(aliases):
            successor = _successor(registry, alias, holder)
            if successor is None and alias == CHAMPION and holder.name in task_names:
                raise SettingsError(
                    f"{holder.name} has no version of a later format to take over. Run `dvc repro` first."
                )
            handovers.append(Handover(alias, holder, successor))
    return Retirement(handovers, stored_versions(registry, old_versions))


def retire(registry: Registry, retirement: Retirement) -> None:
    """Safe to interrupt and to repeat. The pins of the retired versions end."""
    with deciding(registry):
        catch_up(registry)
        for handover in retirement.handovers:
            _hand_over(registry, handover)
    delete_versions(registry, retirement.versions)


def _successor(registry: Registry, alias: str, holder: Version) -> Version | None:
    """For `champion` the most accurate version of the latest data, and for another alias the newest of its kind."""
    newest_first = registry.versions(holder.name)[::-1]
    later = [version for version in newest_first if version.bundle_format > holder.bundle_format]
    if alias != CHAMPION:
        return registry.first_usable(version for version in later if version.model == holder.model)
    of_latest_data = [version for version in later if version.tags["data_hash"] == later[0].tags["data_hash"]]
    return registry.first_usable(sorted(of_latest_data, key=lambda version: version.accuracy, reverse=True))


def _hand_over(registry: Registry, handover: Handover) -> None:
    holder = handover.holder
    standing = read_standing(registry, holder.name, handover.alias)
    if standing.holder_number != holder.number:
        return  # somebody has moved it since the plan was shown
    reason = f"{holder.title} was retired, being of format {holder.bundle_format}"
    by = f"{current_user()}, with mobility retire"
    if successor := handover.successor:
        figures = {"accuracy": successor.accuracy}
        carry_out(registry, standing.decision(Action.PROMOTED, successor, reason, by=by, figures=figures))
    else:
        carry_out(registry, standing.decision(Action.LOST, holder, reason, by=by, after=None, fit=""))

"""Choosing a champion by hand. It takes effect at once, also while a retraining has the workspace."""

from flows.registry.aliases import read_standing, read_standings
from flows.registry.decisions import carry_out, catch_up, deciding, follow_rollback
from flows.registry.history import Action, current_user
from flows.registry.versions import Registry, Version
from flows.workspace.tasks import Task


def pin_champion(registry: Registry, name: str, alias_or_number: str) -> Version:
    """Make a version the champion, and keep retraining from replacing it. The translations that it displaces follow."""
    version = registry.require(name, alias_or_number)
    registry.set_tag(version, "damaged", registry.find_damage(version))
    _ = registry.fetch_usable(version).saved.entry  # raises for a version that is damaged, or cannot be served
    with deciding(registry):
        catch_up(registry)
        standing = read_standing(registry, name)
        if not (standing.is_pinned and standing.holder_number == version.number):
            figures = {"accuracy": version.accuracy}
            reason = "it was chosen by hand"
            carry_out(registry, standing.decision(Action.PINNED, version, reason, by=_by_command(), figures=figures))
        follow_rollback(registry)
    return version


def unpin(registry: Registry, name: str) -> None:
    """Lift a registered model's pins. With that of next location go those of the translations that followed it."""
    registry.require_name(name)
    with deciding(registry):
        catch_up(registry)
        standings = read_standings(registry, name)
        if name == Task(registry.workspace).name:
            champions = [read_standing(registry, other) for other in registry.names()]
            standings = [*(champion for champion in champions if champion.follows), *standings]
        for standing in standings:
            if standing.is_pinned:
                reason = "retraining may replace it again"
                carry_out(registry, standing.decision(Action.UNPINNED, standing.holder, reason, by=_by_command()))


def _by_command() -> str:
    return f"{current_user()}, with mobility promote"

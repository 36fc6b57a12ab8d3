"""How a choice by hand for next location reaches the translations.

A model such as `journey` is fitted once, and becomes a version of next location and of each pair. It also translates
for the groups that have no pair. This module only reads, so scoring obeys a choice that no run has recorded yet.
"""

from flows.registry.aliases import Standing, read_standing
from flows.registry.history import Action, Decision
from flows.registry.versions import CHAMPION, Registry, Version
from flows.workspace.tasks import Task

GENERAL_TRANSLATOR = "journey"  # the kind of next-location model that serves the groups that have no pair


def due_rollback(registry: Registry, name: str) -> Decision | None:
    """The decision by which the champion of the translation `name` has yet to follow that of next location.

    Next location is the leader, and its latest choice by hand withdrew one fitted model in favour of another. A pair
    follows that choice once, if the withdrawn model serves it, or if it is pinned for following an earlier choice.
    """
    leader = _next_location(registry)
    if name == leader.name or not leader.holder or not leader.choices:
        return None
    choice = leader.choices[-1]
    pair = read_standing(registry, name)
    has_followed = any(decision.follows == choice.number for decision in pair.recorded)
    has_its_own_pin = pair.is_pinned and not pair.follows
    if not pair.holder or has_followed or has_its_own_pin:
        return None

    withdrawn_fit = _fit_before(leader, choice)
    serves_withdrawn_fit = bool(withdrawn_fit) and _fit(registry, pair.holder) == withdrawn_fit
    follows_earlier_choice = bool(pair.follows)
    if not serves_withdrawn_fit and not follows_earlier_choice:
        return None  # another model serves the pair, so the choice does not concern it

    successor = _same_fit(pair, leader.holder)
    if successor is None and serves_withdrawn_fit and _goes_back(choice):
        successor = _stand_in(pair, leader.holder, withdrawn_fit)  # the chosen model does not translate this pair
    if successor is None or successor.number == pair.holder.number:
        return None
    reason = f"it follows the choice of {leader.holder.label} by hand"
    return pair.decision(Action.PINNED, successor, reason, by=choice.by, follows=choice.number)


def pair_champion(registry: Registry, name: str) -> Version:
    """The version that serves the translation `name`."""
    rollback = due_rollback(registry, name)
    return registry.require(name, str(rollback.after) if rollback else CHAMPION)


def general_translator(registry: Registry) -> Version | None:
    """The version that serves the groups that have no pair.

    That is the champion of next location, if it is of the right kind, and otherwise that kind's alias. While a rollback
    from a version of that kind is pinned, it is the newest version before that one, if there is any.
    """
    leader = _next_location(registry)
    if leader.holder and leader.holder.model == GENERAL_TRANSLATOR:
        return leader.holder
    left_behind = {choice.before for choice in leader.choices if _goes_back(choice)}
    versions = [version for version in registry.versions(leader.name) if version.model == GENERAL_TRANSLATOR]
    first_withdrawn = next((version.number for version in versions if version.number in left_behind), 0)
    earlier = [version for version in reversed(versions) if version.number < first_withdrawn]
    return registry.first_usable(earlier) or registry.find(leader.name, GENERAL_TRANSLATOR)


def _next_location(registry: Registry) -> Standing:
    return read_standing(registry, Task(registry.workspace).name)


def _goes_back(choice: Decision) -> bool:
    return choice.before is not None and choice.after is not None and choice.after < choice.before


def _same_fit(pair: Standing, chosen: Version) -> Version | None:
    """The pair's version of the same fitted model."""
    registry = pair.registry
    fit = _fit(registry, chosen)
    of_its_kind = [version for version in reversed(registry.versions(pair.name)) if version.model == chosen.model]
    return registry.first_usable(version for version in of_its_kind if fit and _fit(registry, version) == fit)


def _stand_in(pair: Standing, chosen: Version, withdrawn_fit: str) -> Version | None:
    """Versions of the chosen one's data come first, then former champions, and then the most accurate."""
    registry = pair.registry
    served_until = {decision.after: decision.number for decision in pair.decisions}

    def preference(version: Version) -> tuple[bool, int, float]:
        has_same_data = version.tags.get("data_hash") == chosen.tags.get("data_hash")
        return has_same_data, served_until.get(version.number, 0), version.accuracy

    ranked = sorted(registry.versions(pair.name), key=preference, reverse=True)
    return registry.first_usable(version for version in ranked if _fit(registry, version) != withdrawn_fit)


def _fit_before(leader: Standing, choice: Decision) -> str:
    """Of the version that the choice replaced, which may have been deleted since."""
    if version := leader.registry.find(leader.name, str(choice.before)):
        return _fit(leader.registry, version)
    return next((decision.fit for decision in leader.recorded if decision.after == choice.before), "")


def _fit(registry: Registry, version: Version) -> str:
    """A version of release 0.1.0 has it only in its bundle. Empty if that is damaged."""
    if version.fit or registry.find_damage(version):
        return version.fit
    return str(registry.fetch(version).saved.info["digest"])

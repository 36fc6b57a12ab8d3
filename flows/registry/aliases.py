"""Where an alias stands, and why. It only reads, so it also tells of a choice by hand that no run has recorded yet."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flows.registry.history import Action, Decision, read_history
from flows.registry.versions import CHAMPION, Registry, Version

_APPOINTING = (Action.PROMOTED, Action.PINNED, Action.FOUND)
_UNPINNING = (Action.PROMOTED, Action.UNPINNED, Action.LOST)


@dataclass(frozen=True)
class Standing:
    """One alias of a registered model, at the moment when it was read."""

    registry: Registry
    name: str
    alias: str
    holder: Version | None
    has_pin_tag: bool
    recorded: list[Decision]

    @property
    def holder_number(self) -> int | None:
        return self.holder.number if self.holder else None

    @cached_property
    def unrecorded(self) -> Decision | None:
        """The decision that the history lacks, if something was done in MLflow or by an earlier release."""
        expected_holder = self.recorded[-1].after if self.recorded else self._holder_before_the_history()
        if self.holder_number != expected_holder:
            return self._change_in_mlflow(expected_holder)
        if self.holder and not self.recorded:
            return self._choice_of_earlier_release(self.holder)
        return None

    @property
    def decisions(self) -> list[Decision]:
        return [*self.recorded, self.unrecorded] if self.unrecorded else self.recorded

    @property
    def is_pinned(self) -> bool:
        was_moved_by_hand = self.unrecorded is not None and self.unrecorded.action == Action.PINNED
        return self.holder is not None and (self.has_pin_tag or was_moved_by_hand)

    @property
    def choices(self) -> list[Decision]:
        """The choices by hand behind the present pin, the oldest first."""
        choices: list[Decision] = []
        for decision in self.decisions:
            if decision.action in _UNPINNING:
                choices = []
            elif decision.action == Action.PINNED:
                choices.append(decision)
        return choices if self.is_pinned else []

    @property
    def follows(self) -> int | None:
        """If a translation is pinned only because next location is, the `number` of that choice."""
        return self.choices[-1].follows if self.choices else None

    @property
    def last_move(self) -> Decision | None:
        """The latest decision that took the alias from a version."""
        return next((each for each in reversed(self.decisions) if each.before not in (None, each.after)), None)

    @property
    def why(self) -> str:
        """Why the holder has the alias, in a sentence or two. Empty if there is no holder."""
        if not self.holder:
            return ""
        latest_first = self.decisions[::-1]
        appointment = next((each for each in latest_first if each.action in _APPOINTING), latest_first[0])
        day_is_known = appointment in self.recorded and appointment.action != Action.FOUND
        serves = f"has served since {appointment.day}" if day_is_known else "serves"
        pin = " It is pinned." if self.is_pinned else ""
        return f"Version {self.holder.number} ({self.holder.model}) {serves}, because {appointment.reason}.{pin}"

    def decision(self, action: Action, version: Version | None, reason: str, **fields: Any) -> Decision:
        """The alias's next decision, about `version`. `fields` has `by`, and whatever else is not as usual."""
        after = version if action in _APPOINTING else self.holder
        usual: dict[str, Any] = {
            "subject": version.title if version else "",
            "before": self.holder_number,
            "after": after.number if after else None,
            "fit": after.fit if after else "",
        }
        number = self.recorded[-1].number + 1 if self.recorded else 1
        return Decision(name=self.name, alias=self.alias, number=number, action=action, reason=reason, **usual | fields)

    def _change_in_mlflow(self, former_holder: int | None) -> Decision:
        """Somebody has moved the alias, or deleted it."""
        by = "somebody, in MLflow"
        if self.holder:
            reason = "it was chosen by hand, in MLflow"
            return self.decision(Action.PINNED, self.holder, reason, by=by, before=former_holder)
        reason = "the alias or the version was deleted"
        return self.decision(Action.LOST, None, reason, by=by, before=former_holder, subject=f"version {former_holder}")

    def _choice_of_earlier_release(self, holder: Version) -> Decision:
        reason = "it was chosen by hand" if _was_chosen_by_command(holder) else "an earlier release chose it"
        return self.decision(Action.FOUND, holder, reason, by="an earlier release", before=None)

    def _holder_before_the_history(self) -> int | None:
        """Release 0.1.0 kept no history, but it tagged each version that it gave an alias."""
        if self.alias == CHAMPION and self.holder and _was_chosen_by_command(self.holder):
            return self.holder.number
        tag = f"decision.{self.alias}"
        tagged = [version for version in self.registry.versions(self.name) if tag in version.tags]
        return max((version.number for version in tagged if json.loads(version.tags[tag])["promoted"]), default=None)


def read_standing(registry: Registry, name: str, alias: str = CHAMPION) -> Standing:
    holder = registry.find(name, alias)
    recorded = read_history(registry, name, alias, holder.number if holder else None)
    return Standing(registry, name, alias, holder, registry.has_pin_tag(name, alias), recorded)


def read_standings(registry: Registry, name: str) -> list[Standing]:
    """Of the aliases that retraining moves: `champion`, and then one for each kind of model."""
    kinds = sorted({version.model for version in registry.versions(name) if version.model})
    return [read_standing(registry, name, alias) for alias in (CHAMPION, *kinds)]


def _was_chosen_by_command(version: Version) -> bool:
    return version.tags.get("decision", "").startswith("Chosen with `mobility promote`")

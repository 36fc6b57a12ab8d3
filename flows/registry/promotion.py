"""The rules of who serves. Every accuracy here is that of a model's served form, on validation examples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mobility_core.evaluation.result import served_figures
from mobility_core.models.catalog import Entry


@dataclass(frozen=True)
class Comparison:
    """The accuracy of a new version and of the one that holds an alias, on examples that neither trained on."""

    challenger: float | None  # None if there is no such example
    holder: float | None  # None also if its steps have another length, so that it answers another question
    examples: int


@dataclass(frozen=True)
class Verdict:
    """Whether a new version takes an alias."""

    promoted: bool
    reason: str  # a clause, in which "it" is the new version
    figures: dict[str, Any] = field(default_factory=dict)


def choose_challenger(summary: Mapping[str, Mapping[str, Any]], entries: Mapping[str, Entry]) -> str | None:
    """The best model that can serve, or None if none can. A tie goes to a baseline, which is cheaper to serve."""

    def merit(name: str) -> tuple[float, bool]:
        return served_figures(summary[name])["accuracy_validation"] or 0, not entries[name].network

    return max((name for name in summary if entries[name].servable), key=merit, default=None)


def judge(holder: str, comparison: Comparison) -> Verdict:
    """A new version takes an alias from `holder`, such as `version 3 (lstm)`, if it is at least as good."""
    figures = {
        "against": holder,
        "accuracy": comparison.challenger,
        "its_accuracy": comparison.holder,
        "examples": comparison.examples,
    }
    if comparison.challenger is None:
        return Verdict(
            False, f"{holder} trained on all the validation examples, which left none to compare on", figures
        )
    if comparison.holder is None:
        return Verdict(True, f"{holder} had steps of another length", figures)
    is_as_good = comparison.challenger >= comparison.holder
    relation = "at least as good as" if is_as_good else "worse than"
    scores = f"{comparison.challenger:.4f} to {comparison.holder:.4f} on {comparison.examples:,} validation examples"
    return Verdict(is_as_good, f"it was {relation} {holder}, {scores}", figures)

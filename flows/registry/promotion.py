"""The rules of who serves. Every `accuracy` here is that of this run's models, on the same validation examples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mobility_core.evaluation.selection import best_baseline, best_of
from mobility_core.models.catalog import CATALOG


@dataclass(frozen=True)
class Comparison:
    """The accuracy of a new version and of the one that holds an alias, on examples that neither trained on."""

    challenger: float | None
    holder: float | None
    examples: int

    @property
    def has_no_fair_example(self) -> bool:
        return self.challenger is None

    @property
    def holder_has_other_steps(self) -> bool:
        """It then answers another question, and gets no accuracy."""
        return self.holder is None

    @property
    def challenger_wins(self) -> bool:
        return self.challenger is not None and self.holder is not None and self.challenger > self.holder


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def choose_challenger(accuracy: Mapping[str, float], champion_model: str | None) -> str | None:
    """The model that may challenge a champion that is a `champion_model`, such as lstm, if any may.

    That is the best model that can serve, if it beats every other baseline. Otherwise it is the best baseline that can
    serve, unless the champion is a network.
    """
    servable = {name: value for name, value in accuracy.items() if CATALOG[name].servable}
    baselines_first = sorted(servable, key=lambda name: CATALOG[name].network)  # so that a tie goes to a baseline
    best = best_of(baselines_first, accuracy)
    if best is None:
        return None
    other_baseline = _best_other_baseline(best, accuracy)
    if other_baseline is None or accuracy[best] > accuracy[other_baseline]:
        return best
    if champion_model in CATALOG and CATALOG[champion_model].network:
        return None
    return best_baseline(servable)


def decide(holder: str, comparison: Comparison) -> Decision:
    """Whether a new version takes an alias from the version with the label `holder`."""
    figures = {
        "against": holder,
        "accuracy": comparison.challenger,
        "its_accuracy": comparison.holder,
        "examples": comparison.examples,
    }
    if comparison.has_no_fair_example:
        return Decision(False, f"{holder} trained on all the validation examples, so they cannot be compared", figures)
    if comparison.holder_has_other_steps:
        return Decision(True, f"{holder} has steps of another length", figures)
    won = comparison.challenger_wins
    scores = f"{comparison.challenger:.4f} to {comparison.holder:.4f} on {comparison.examples:,} validation examples"
    return Decision(won, f"it {_verb(won)} {holder}, {scores}", figures)


def describe_standing(name: str, accuracy: Mapping[str, float]) -> str:
    """How a model stands against the best of the other baselines."""
    baseline = _best_other_baseline(name, accuracy)
    if baseline is None:
        return "it is the only baseline"
    won = accuracy[name] > accuracy[baseline]
    stands_in = not CATALOG[baseline].servable and name == choose_challenger(accuracy, champion_model=None)
    if stands_in and not won:
        return f"no network beat {baseline}, which cannot serve, and this is the best baseline that can"
    scores = f"{accuracy[name]:.4f} to {accuracy[baseline]:.4f} on validation"
    return f"it {_verb(won)} the best baseline, {baseline}, {scores}"


def _best_other_baseline(name: str, accuracy: Mapping[str, float]) -> str | None:
    return best_baseline({other: value for other, value in accuracy.items() if other != name})


def _verb(won: bool) -> str:
    return "beat" if won else "did not beat"

"""Who serves. Every comparison is of accuracy on the same validation examples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mobility_core.models.catalog import CATALOG


@dataclass(frozen=True)
class Comparison:
    """A new version and the one that an alias names, scored afresh on examples that neither trained on."""

    challenger: float | None  # None: there is no such example
    holder: float | None  # None: it answers another question, as its steps have another length
    examples: int


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def challenger(accuracy: Mapping[str, float], champion: str | None) -> str | None:
    """The fresh model that may challenge a champion of this kind, if any.

    That is the best servable one, if it beats every other baseline. Failing that, the best servable baseline may
    fill a vacancy or replace a baseline, but it does not unseat a network.
    """
    servable = [name for name in accuracy if CATALOG[name].servable]
    best = max(servable, key=lambda name: (accuracy[name], not CATALOG[name].network))
    if all(accuracy[best] > accuracy[name] for name in accuracy if name != best and not CATALOG[name].network):
        return best
    if champion in CATALOG and CATALOG[champion].network:
        return None
    return max((name for name in servable if not CATALOG[name].network), key=accuracy.__getitem__, default=None)


def contest(holder: str | None, duel: Callable[[], Comparison]) -> Decision:
    """Whether a new version takes an alias from its holder."""
    if holder is None:
        return Decision(True, "no version held the alias")
    result = duel()
    figures = {
        "against": holder,
        "accuracy": result.challenger,
        "its_accuracy": result.holder,
        "examples": result.examples,
    }
    if result.challenger is None:
        return Decision(False, f"{holder} trained on all the validation examples, so they cannot be compared", figures)
    if result.holder is None:
        return Decision(True, f"{holder} has steps of another length", figures)
    won = result.challenger > result.holder
    scores = f"{result.challenger:.4f} to {result.holder:.4f} on {result.examples:,} validation examples"
    return Decision(won, f"it {'beat' if won else 'did not beat'} {holder}, {scores}", figures)


def standing(name: str, accuracy: Mapping[str, float]) -> str:
    """How a fresh model stands against the best of the other baselines."""
    rival = max(
        (other for other in accuracy if other != name and not CATALOG[other].network),
        key=accuracy.__getitem__,
        default=None,
    )
    if rival is None:
        return "it is the only baseline"
    if accuracy[name] <= accuracy[rival] and not CATALOG[rival].servable and name == challenger(accuracy, None):
        return f"no network beat {rival}, which cannot serve, and this is the best baseline that can"
    verb = "beat" if accuracy[name] > accuracy[rival] else "did not beat"
    return f"it {verb} the best baseline, {rival}, {accuracy[name]:.4f} to {accuracy[rival]:.4f} on validation"

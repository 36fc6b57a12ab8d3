"""Whether the records being scored still look like those that the model was trained on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.privacy import suppress
from mobility_core.traces.dataset import Dataset

MAX_UNPLACED = 0.10  # share of the events, beyond that in training
MAX_SHIFT = 0.15  # share of a mix that has moved, beyond what chance would move


@dataclass
class Intake:
    """What some records held. Those of the shards add up."""

    events: Counter[str] = field(default_factory=Counter)  # placed, outside_area, or the reason for rejection
    location: Counter[str] = field(default_factory=Counter)  # users seen at each
    group: Counter[str] = field(default_factory=Counter)  # users of each

    def __add__(self, other: "Intake") -> "Intake":
        return Intake(self.events + other.events, self.location + other.location, self.group + other.group)


def training_mix(dataset: Dataset, min_count: int) -> dict[str, Any]:
    """The users' shares by location and by group, and the share of the events that were at no kept location.

    Rare locations and groups are left out, and no count can be worked back.
    """
    counts = {"location": dataset.locations["users"], "group": pd.Series(dataset.summary["groups"], dtype=float)}
    events = dataset.funnel.set_index("rule")["events"]
    mix: dict[str, Any] = {
        "outside_area": round(1 - events["discretize.min_users"] / events["visitors.max_stay_days"], 2)
    }
    for name, users in counts.items():
        shares = suppress(users.to_frame("users"), "users", min_count)["users"].dropna() / users.sum()
        mix[name] = {str(key): float(f"{share:.2g}") for key, share in shares.items()}
    return mix


def drift(intake: Intake, mix: Mapping[str, Any], users: int) -> list[str]:
    """A sentence for each way in which the input has drifted."""
    notes, total = [], intake.events.total() - intake.events["duplicate"]
    for fate, what in (
        ("unknown_cell", "are at unknown cells. Give a newer cell table with --cells"),
        ("outside_area", "are far from every location of the model"),
    ):
        if intake.events[fate] > (MAX_UNPLACED + mix.get(fate, 0)) * total:
            notes.append(f"{intake.events[fate] / total:.0%} of the events {what}.")
    unreadable = total - sum(intake.events[fate] for fate in ("placed", "unknown_cell", "outside_area"))
    if unreadable > MAX_UNPLACED * total:
        notes.append(f"{unreadable / total:.0%} of the rows were rejected as unreadable or impossible.")
    for name, label in (("location", "locations"), ("group", "groups (nationalities)")):
        if (shift := _shift(getattr(intake, name), mix[name], users)) > MAX_SHIFT:
            notes.append(f"The mix of {label} differs from the training data's by {shift:.0%}. Consider retraining.")
    return notes


def _shift(counts: Counter[str], trained: Mapping[str, float], users: int) -> float:
    """The total variation distance, less what chance gives among this many users in all but 1% of samples."""
    if not counts or not trained:
        return 0
    expected, seen = np.array(list(trained.values())), np.array([counts[key] for key in trained]) / counts.total()
    expected, seen = (np.append(shares, max(0, 1 - shares.sum())) for shares in (expected, seen))
    expected /= expected.sum()
    samples = np.random.default_rng(0).multinomial(users, expected, 200) / users
    return float(np.abs(seen - expected).sum() - np.quantile(np.abs(samples - expected).sum(axis=1), 0.99)) / 2

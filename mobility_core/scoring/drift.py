"""Whether the records being scored still look like those that the model was trained on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats
from mobility_core.privacy import publish, publish_count
from mobility_core.scoring.status import OUTSIDE_AREA, UNKNOWN_CELL
from mobility_core.traces.dataset import Dataset

PLACED = "placed"  # an event that is at one of the model's locations

MAX_UNPLACED = 0.10  # the share of the events that may be lost in any one way, beyond the share lost so in training
MAX_SHIFT = 0.15  # the share of a mix that may move, beyond what chance would move
_CHANCE_SAMPLES = 200  # drawn from the training mix, to see how far chance moves it
_CHANCE_QUANTILE = 0.99  # of those samples' distances, which is put down to chance
_SHARE_DIGITS = 2  # of a share in a bundle


@dataclass
class Intake:
    """What some records held. Those of the shards add up."""

    events: Counter[str] = field(default_factory=Counter)  # by PLACED, OUTSIDE_AREA, or the reason for rejection
    users_by_location: Counter[str] = field(default_factory=Counter)
    users_by_group: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Intake") -> "Intake":
        return Intake(
            events=self.events + other.events,
            users_by_location=self.users_by_location + other.users_by_location,
            users_by_group=self.users_by_group + other.users_by_group,
        )


def count_labels(labels: "pd.Series[str]") -> Counter[str]:
    """How often each label occurs. Missing labels are not counted."""
    return Counter({str(label): int(count) for label, count in labels.value_counts().items()})


def training_mix(dataset: Dataset, min_count: int) -> dict[str, Any]:
    """The users' shares by location and by group, and the share of the events that were at no kept location.

    Rare locations and groups are left out, and no count can be worked back.
    """
    events_after = dataset.funnel.set_index("rule")["events"]
    share_at_locations = events_after["discretize.min_users"] / events_after["visitors.max_stay_days"]
    return {
        "outside_area": round(1 - share_at_locations, _SHARE_DIGITS),
        "location": _published_shares(dataset.locations["users"], min_count),
        "group": _published_shares(pd.Series(dataset.summary["groups"], dtype=float), min_count),
    }


def drift(intake: Intake, mix: Mapping[str, Any], users: int) -> list[str]:
    """A sentence for each way in which the records of this many users differ from a `training_mix`."""
    notes = _notes_on_lost_events(intake.events, outside_in_training=mix.get("outside_area", 0))
    shifts = {
        "locations": _shift_beyond_chance(intake.users_by_location, mix["location"], users),
        "groups (nationalities)": _shift_beyond_chance(intake.users_by_group, mix["group"], users),
    }
    for subject, shift in shifts.items():
        if shift > MAX_SHIFT:
            notes.append(f"The mix of {subject} differs from the training data's by {shift:.0%}. Consider retraining.")
    return notes


def _published_shares(users: "pd.Series[Any]", min_count: int) -> dict[str, float]:
    """Each entry's share of all the users. It is a ratio of published counts, so it gives no true count back."""
    shown = publish(users.to_frame("users"), min_count)["users"].dropna()
    total = publish_count(int(users.sum()), min_count)
    return {str(key): float(f"{count / total:.{_SHARE_DIGITS}g}") for key, count in shown.items()}


def _notes_on_lost_events(events: Counter[str], outside_in_training: float) -> list[str]:
    """A sentence for each way in which too many events could not be put at a location."""
    total = events.total() - events["duplicate"]
    unknown = events[UNKNOWN_CELL]
    outside = events[OUTSIDE_AREA]
    unreadable = total - events[PLACED] - unknown - outside
    notes = []
    if unknown > MAX_UNPLACED * total:
        notes.append(f"{unknown / total:.0%} of the events are at unknown cells. Give a newer cell table.")
    if outside > (MAX_UNPLACED + outside_in_training) * total:
        notes.append(f"{outside / total:.0%} of the events are far from every location of the model.")
    if unreadable > MAX_UNPLACED * total:
        notes.append(f"{unreadable / total:.0%} of the rows were rejected as unreadable or impossible.")
    return notes


def _shift_beyond_chance(counts: Counter[str], trained_shares: Mapping[str, float], users: int) -> float:
    """How far the counts are from the training data's shares, less what chance gives among this many users."""
    if not counts or not trained_shares:
        return 0
    expected = _with_the_rest(np.array(list(trained_shares.values())))
    expected /= expected.sum()  # rounded shares can add up to more than one
    observed = _with_the_rest(np.array([counts[key] for key in trained_shares]) / counts.total())

    samples = np.random.default_rng(0).multinomial(users, expected, _CHANCE_SAMPLES) / users
    by_chance = np.quantile(_total_variation(samples, expected), _CHANCE_QUANTILE)
    return float(_total_variation(observed, expected) - by_chance)


def _with_the_rest(shares: Floats) -> Floats:
    """The shares, and one more for all that they leave out."""
    return np.append(shares, max(0, 1 - shares.sum()))


def _total_variation(a: Floats, b: Floats) -> Floats:
    """The share that must move to turn one distribution into the other, along the last axis."""
    distance: Floats = np.abs(a - b).sum(axis=-1) / 2
    return distance

"""What a feature is, and the input groups that features belong to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from mobility_core.arrays import Array

InputGroup: TypeAlias = Literal["lstm", "counts", "memory", "distance", "clock", "group", "within"]


class GroupDescription(NamedTuple):
    holds: str
    when_left_out: str
    zeroes_features: bool  # whether leaving it out sets its features to zero. If not, what they read is hidden


INPUT_GROUPS: dict[InputGroup, GroupDescription] = {
    "lstm": GroupDescription(
        holds="The order and timing of the trip's latest rows",
        when_left_out="The LSTM's state is zero",
        zeroes_features=False,
    ),
    "counts": GroupDescription(
        holds="Where the crowd goes from each location, and when and by whom each is visited",
        when_left_out="Its features are zero. The crowd's tables still propose candidates",
        zeroes_features=True,
    ),
    "memory": GroupDescription(
        holds="The user's earlier rows, over all their trips",
        when_left_out="The history is the last row alone",
        zeroes_features=False,
    ),
    "distance": GroupDescription(
        holds="Distances between locations",
        when_left_out="Its features are zero",
        zeroes_features=True,
    ),
    "clock": GroupDescription(
        holds="The time of day and the weekday",
        when_left_out="Its features are zero",
        zeroes_features=True,
    ),
    "group": GroupDescription(
        holds="The user's group, which also has a learned vector",
        when_left_out="Every user's group is unknown",
        zeroes_features=False,
    ),
    "within": GroupDescription(
        holds="How each step ended: where and when its last event was, and where the user had come from",
        when_left_out="Each step seems to have been spent at its one location",
        zeroes_features=False,
    ),
}

Subject = TypeVar("Subject", contravariant=True)


@dataclass(frozen=True)
class Feature(Generic[Subject]):
    """One input of the network, or for the clock a few that belong together."""

    name: str
    groups: tuple[InputGroup, ...]  # the input groups that it draws on
    description: str
    compute: Callable[[Subject], Array]  # for a whole batch at once, scaled to a size of about one

    def values(self, subject: Subject, without: Collection[InputGroup]) -> Array:
        """The feature for a batch, when the input groups `without` are left out."""
        values = self.compute(subject)
        is_zeroed = any(group in without and INPUT_GROUPS[group].zeroes_features for group in self.groups)
        return np.zeros_like(values) if is_zeroed else values

"""What every model does, and the two jobs that it may have: predicting and translating."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from mobility_core.arrays import Array, Bools, Floats, Ints
from mobility_core.section import Section
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Queries, Sources, Traces

S = TypeVar("S", bound=Section)  # the class of a model's settings
State = dict[str, Array]  # what a model has learned, by the names under which the arrays are stored

_LEAST_PROBABILITY = 1e-12  # so that a model which is sure that a user stays has an answer left


@dataclass
class Run:
    """One fit of a model: where it keeps its checkpoint, and what it records."""

    name: str = ""  # shown on the progress bar and in messages
    checkpoint: Path | None = None  # a file whose name stands for the data, the settings and the code
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each round of training
    facts: dict[str, Any] = field(default_factory=dict)  # such as the device and the throughput
    settings_prefix: str = ""  # what messages put before the name of a setting, such as "models.lstm."


class Model(ABC, Generic[S]):
    """A model is made unfitted. It is then either fitted, or restored from the state of one that was.

    One that can serve learns no move that fewer than `domain.min_users` users made: see `rare_moves`.
    """

    Settings: ClassVar[type[Section]] = Section
    compared_whole: ClassVar[bool] = False  # whether comparisons get a fit of their own, with `domain.min_users` at 1

    # A user's own class declares these two. For the models of the catalog, they are in its entries.
    is_network: ClassVar[bool] = False  # or else it is a baseline
    servable: ClassVar[bool] = False  # True promises that the state holds no trace, so that it may leave `data/`

    def __init__(self, domain: Domain, settings: S) -> None:
        self.domain = domain
        self.settings = settings

    def state(self) -> State:
        """All that was learned, as plain arrays. The state of a servable model holds no trace or count of people."""
        return {}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Take over what a fitted model returned from `state`."""

    def location_vectors(self) -> Floats | None:
        """(locations, dimensions) the embedding of each location, if the model learns one."""
        return None


class Predictor(Model[S]):
    """Says where a user will be."""

    reads_within: ClassVar[bool] = False  # whether the model needs `Traces.within`

    @abstractmethod
    def fit(self, traces: Traces, run: Run) -> None:
        """Learn from the TRAIN rows. The VALIDATION rows serve only to stop and to tune."""

    @abstractmethod
    def probabilities(self, queries: Queries) -> Floats:
        """(queries, locations) in float32, each row adding up to one. The caller may change the array."""

    def next_place_probabilities(self, queries: Queries) -> Floats:
        """As `probabilities`, of the next location that differs from `queries.present_place`, whenever it comes.

        A model that was not taught this question answers for the step `ahead`, with the present place ruled out.
        """
        return rule_out(self.probabilities(queries), queries.present_place)

    def keys(self, queries: Queries) -> Array:
        """(queries,) integers by which to share work: queries with the same key must have the same probabilities.

        By default every query has a key of its own.
        """
        return np.arange(len(queries))


def rule_out(probabilities: Floats, locations: Ints) -> Floats:
    """(n, locations) probabilities, given that the answer of each row is not its one of the (n,) `locations`."""
    probabilities = probabilities + _LEAST_PROBABILITY
    probabilities[np.arange(len(locations)), locations] = 0
    totals = probabilities.sum(axis=1, keepdims=True)
    return np.asarray(probabilities / np.maximum(totals, _LEAST_PROBABILITY), np.float32)


class Translations(NamedTuple):
    """What a translator makes of each source window."""

    locations: Ints  # (sources, horizon) after the start
    probabilities: Floats  # (sources, horizon) NaN if the model has none


class Translator(Model[S]):
    """Says how another group would travel on from the start of a window."""

    @abstractmethod
    def translate(self, sources: Sources) -> Translations:
        """The steps after each window's start, as `sources.to_group` would travel them."""

    def knows(self, starts: Ints) -> Bools:
        """(n,) whether the model has learned anything of each start. From the others, `translate` can only guess."""
        return np.ones(len(starts), bool)

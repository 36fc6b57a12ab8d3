"""What every model does, and the two jobs that it may have."""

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

S = TypeVar("S", bound=Section)
State = dict[str, Array]


@dataclass
class Run:
    """One fit: where it keeps its checkpoint, and what it records."""

    name: str = ""  # on the progress bar
    checkpoint: Path | None = None  # a file whose name stands for the data, the settings and the code
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each round of training
    facts: dict[str, Any] = field(default_factory=dict)  # such as the device and the throughput


class Model(ABC, Generic[S]):
    Settings: ClassVar[type[Section]] = Section

    def __init__(self, domain: Domain, settings: S) -> None:
        self.domain, self.settings = domain, settings

    def state(self) -> State:
        """All that was learned, as plain arrays. A servable model's holds no trace and no count of people."""
        return {}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Become the model whose `state` this is."""


class Predictor(Model[S]):
    """Says where a user will be."""

    reads_within: ClassVar[bool] = False  # whether it reads `Traces.within`

    @abstractmethod
    def fit(self, traces: Traces, run: Run) -> None:
        """Learn from the TRAIN rows. The VALIDATION rows serve only to stop and to tune."""

    @abstractmethod
    def probabilities(self, queries: Queries) -> Floats:
        """(queries, locations) in float32, each row adding up to one. The caller owns the array."""

    def keys(self, queries: Queries) -> Array:
        """(queries,) integers that are equal only where the probabilities are, which are then worked out once."""
        return np.arange(len(queries))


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
        """Whether it has learned anything of each start location. From the others, `translate` can only guess."""
        return np.ones(len(starts), bool)

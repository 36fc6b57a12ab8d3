"""`mt`: the target group's most travelled path from the start, whatever the source did."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Ints
from mobility_core.models.base import Run, State, Translations
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import after_start, commonest, start_of, staying_at, stretch
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class MostTravelled(PairTranslator[Section]):
    """Counts all the group's training windows, linked or not. From an unknown start, the answer is to stay."""

    paths: Ints  # (locations, horizon) the answer from each start

    def fit(self, corpus: Corpus, run: Run) -> None:
        windows = corpus.travelled()
        travelled = after_start(windows)
        _, horizon = travelled.shape
        self.known = self.starts_of(windows)
        self.paths = staying_at(np.arange(self.domain.size), horizon)
        self.paths[self.known] = commonest(start_of(windows), travelled)

    def translate(self, sources: Sources) -> Translations:
        return unrated(stretch(self.paths[sources.start], sources.horizon))

    def state(self) -> State:
        return super().state() | {"paths": self.paths}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self.paths = state["paths"]

"""`marginal`: for each step, where the target group most often is that many steps after the start."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Run, State, Translations
from mobility_core.models.paired import Corpus, PairTranslator
from mobility_core.models.paths import after_start, start_of, staying_at, stretch, support, winners
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class Marginal(PairTranslator[Section]):
    """Counts all the group's training windows, linked or not. From an unknown start, the answer is to stay.

    Ties go to the start, and then to the busier location, which is the one with the lower number.
    """

    paths: Ints  # (locations, horizon) the answer from each start
    shares: Floats  # (locations, horizon) of the windows from that start which agree with the answer, or NaN

    def fit(self, corpus: Corpus, run: Run) -> None:
        windows = corpus.travelled()
        start = start_of(windows)
        travelled = after_start(windows)
        _, horizon = travelled.shape
        self.known = self.starts_of(windows)
        self.paths = staying_at(np.arange(self.domain.size), horizon)
        self.shares = np.full(self.paths.shape, np.nan, np.float32)

        windows_from = np.bincount(start)
        for step, location in enumerate(travelled.T):
            agreeing = support(start, location)
            tie_break = np.where(location == start, 1, -location)  # highest for the start, and then for low numbers
            winner = winners(start, agreeing, tie_break)  # a window for each known start
            self.paths[self.known, step] = location[winner]
            self.shares[self.known, step] = agreeing[winner] / windows_from[start[winner]]

    def translate(self, sources: Sources) -> Translations:
        """Beyond the horizon of training, the path stays where it is and has no probability."""
        _, trained_horizon = self.shares.shape
        counted = min(sources.horizon, trained_horizon)
        shares = np.full((len(sources), sources.horizon), np.nan, np.float32)
        shares[:, :counted] = self.shares[sources.start, :counted]
        return Translations(locations=stretch(self.paths[sources.start], sources.horizon), probabilities=shares)

    def state(self) -> State:
        return super().state() | {"paths": self.paths, "shares": self.shares}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self.paths = state["paths"]
        self.shares = state["shares"]

"""`marginal`: for each step, where the target group most often is that many steps after the start."""

import numpy as np

from mobility_core.models.base import Run, Translations
from mobility_core.models.paired import Corpus, PairTranslator
from mobility_core.models.paths import stretch, support, winners
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class Marginal(PairTranslator[Section]):
    """Counts all the group's training windows, linked or not. Ties go to the start, then to the busier location.

    From a start that it does not know, it stays.
    """

    def fit(self, corpus: Corpus, run: Run) -> None:
        windows, size = corpus.travelled(), self.domain.size
        start, known = windows[:, 0], self.starts_of(windows)
        paths = stretch(np.arange(size)[:, None], windows.shape[1] - 1)
        shares = np.full(paths.shape, np.nan, np.float32)
        for step, location in enumerate(windows.T[1:]):
            count = support(start, location)
            best = winners(start, count, np.where(location == start, size, size - 1 - location))
            paths[known, step], shares[known, step] = location[best], count[best] / np.bincount(start)[start[best]]
        self.learned = {"known": known, "paths": paths, "shares": shares}

    def translate(self, sources: Sources) -> Translations:
        start = sources.locations[:, 0]
        shares = np.full((len(sources), sources.horizon), np.nan, np.float32)
        counted = self.learned["shares"][start, : sources.horizon]
        shares[:, : counted.shape[1]] = counted
        return Translations(stretch(self.learned["paths"][start], sources.horizon), shares)

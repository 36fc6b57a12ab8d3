"""`mt`: the target group's most travelled path from the start, whatever the source did."""

import numpy as np

from mobility_core.models.base import Run, Translations
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import commonest, stretch
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class MostTravelled(PairTranslator[Section]):
    """Counts all the group's training windows, linked or not. From a start that it does not know, it stays."""

    def fit(self, corpus: Corpus, run: Run) -> None:
        windows = corpus.travelled()
        known = self.starts_of(windows)
        paths = stretch(np.arange(self.domain.size)[:, None], windows.shape[1] - 1)
        paths[known] = commonest(windows[:, 0], windows[:, 1:])
        self.learned = {"known": known, "paths": paths}

    def translate(self, sources: Sources) -> Translations:
        return unrated(stretch(self.learned["paths"][sources.locations[:, 0]], sources.horizon))

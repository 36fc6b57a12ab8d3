"""`cp`: the other group travels exactly as the source did."""

import numpy as np

from mobility_core.models.base import Run, Translations
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class Copy(PairTranslator[Section]):
    def fit(self, corpus: Corpus, run: Run) -> None:
        self.learned = {"known": np.ones(self.domain.size, bool)}

    def translate(self, sources: Sources) -> Translations:
        return unrated(sources.locations[:, 1:].copy())

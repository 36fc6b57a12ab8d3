"""`cp`: the other group travels exactly as the source did."""

import numpy as np

from mobility_core.models.base import Run, Translations
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import after_start
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class CopySource(PairTranslator[Section]):
    """Learns nothing, and so does as well from one start as from another."""

    def fit(self, corpus: Corpus, run: Run) -> None:
        self.known = np.ones(self.domain.size, bool)

    def translate(self, sources: Sources) -> Translations:
        return unrated(after_start(sources.locations).copy())

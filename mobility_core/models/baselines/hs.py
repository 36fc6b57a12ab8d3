"""`hs`, for highest similarity: the target that was linked to the most similar source in training."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from mobility_core.arrays import NOT_FOUND, Array, Ints
from mobility_core.models.base import Run, State, Translations
from mobility_core.models.baselines.similarity import SimilarityIndex
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import after_start, commonest, distinct_paths, staying_at, stretch
from mobility_core.section import Section
from mobility_core.traces.traces import Sources


class HighestSimilarity(PairTranslator[Section]):
    """Similarity is the number of steps at which two windows are at the same location.

    Ties go to a source with the same start, and then to the more common source. If no source has a step in common
    with a window, the answer is to stay.
    """

    sources: Ints  # (n, 1 + horizon) the distinct sources of training, the most common first
    targets: Ints  # (n, horizon) the most common target of each, without its start

    def fit(self, corpus: Corpus, run: Run) -> None:
        sources = distinct_paths(corpus.train.source)
        targets = commonest(sources.inverse, after_start(corpus.train.target))
        counts = np.bincount(sources.inverse)
        most_common_first = np.argsort(-counts, kind="stable")
        self.known = self.starts_of(sources.paths)
        self.sources = sources.paths[most_common_first]
        self.targets = targets[most_common_first]

    def translate(self, sources: Sources) -> Translations:
        _, trained_steps = self.sources.shape
        queries = distinct_paths(sources.locations[:, :trained_steps])
        most_similar = self._index.most_similar(queries.paths)[queries.inverse]
        found = most_similar != NOT_FOUND
        targets = stretch(self.targets[most_similar], sources.horizon)
        return unrated(np.where(found[:, None], targets, staying_at(sources.start, sources.horizon)))

    @cached_property
    def _index(self) -> SimilarityIndex:
        return SimilarityIndex(self.sources, self.domain.size)

    def state(self) -> State:
        return super().state() | {"sources": self.sources, "targets": self.targets}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self.sources = state["sources"]
        self.targets = state["targets"]

"""`hs`: the target that was linked to the most similar source in training."""

from functools import cached_property

import numpy as np

from mobility_core.arrays import Ints, expand_ranges, find_sorted, hash_rows
from mobility_core.models.base import Run, Translations
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import commonest, distinct_paths, stretch
from mobility_core.section import Section
from mobility_core.traces.traces import Sources

_BATCH_CANDIDATES = 2**17


class HighestSimilarity(PairTranslator[Section]):
    """Similarity is the number of steps at the same location. Ties go to a source with the same start, and then to
    the more common one. A source with several targets gives the most common. With no step in common, it stays."""

    def fit(self, corpus: Corpus, run: Run) -> None:
        sources, index = distinct_paths(corpus.train.source)
        order = np.argsort(-np.bincount(index), kind="stable")
        targets = commonest(index, corpus.train.target[:, 1:])
        self.learned = {"known": self.starts_of(sources), "sources": sources[order], "targets": targets[order]}

    def translate(self, sources: Sources) -> Translations:
        queries, index = distinct_paths(sources.locations[:, : self.learned["sources"].shape[1]])
        nearest = self._search.most_similar(queries)[index, None]
        paths = stretch(self.learned["targets"][nearest[:, 0]], sources.horizon)
        return unrated(np.where(nearest >= 0, paths, sources.locations[:, :1]))

    @cached_property
    def _search(self) -> "Search":
        return Search(self.learned["sources"], self.domain.size)


class Search:
    """Exact search among distinct paths, through a list of the paths at each step and location."""

    def __init__(self, paths: Ints, locations: int) -> None:
        self.steps, self.locations = np.ascontiguousarray(paths.T), locations
        keys = (self.steps + locations * np.arange(len(self.steps))[:, None]).ravel()
        self.listed = (np.argsort(keys, kind="stable") % len(paths)).astype(np.int32)
        self.offsets = np.append(0, np.cumsum(np.bincount(keys, minlength=locations * len(self.steps))))
        hashes = hash_rows(paths)
        self.by_hash = np.argsort(hashes)
        self.hashes = hashes[self.by_hash]

    def most_similar(self, queries: Ints) -> Ints:
        """The index of the first of the most similar paths, or -1 if none shares a step.

        A query reads its lists from the shortest on. A path in none of those read can match only the other steps,
        so the search ends once it has a better one than that.
        """
        count, width = self.steps.shape[1], queries.shape[1]
        worth = np.append(3, np.full(width - 1, 2))  # a match at the start also breaks ties
        keys = queries + self.locations * np.arange(width)
        order = np.argsort(np.diff(self.offsets)[keys], axis=1, kind="stable")
        same = find_sorted(self.hashes, hash_rows(queries))
        best = np.where(same >= 0, (worth.sum() + 2) * count - 1 - self.by_hash[same], 0)  # similarity, then index
        unread = np.full(len(queries), worth.sum())
        for step in order.T:
            going = np.flatnonzero(best // count <= unread)
            key = keys[going, step[going]]
            sizes = self.offsets[key + 1] - self.offsets[key]
            going, key, sizes = going[sizes > 0], key[sizes > 0], sizes[sizes > 0]
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_CANDIDATES)) + 1
            for batch in np.split(np.arange(len(going)), cuts):
                query, size = going[batch], sizes[batch]
                candidates = self.listed[
                    expand_ranges(self.offsets[key[batch]], self.offsets[key[batch] + 1])[1]
                ].astype(int)
                similarity = np.zeros(len(candidates), np.int16)
                for locations, own, points in zip(self.steps, queries[query].T, worth.astype(np.int16), strict=False):
                    similarity += (locations.take(candidates) == own.repeat(size)) * points
                scores = (similarity + np.int64(1)) * count - 1 - candidates
                best[query] = np.maximum(best[query], np.maximum.reduceat(scores, np.cumsum(size) - size))
            unread -= worth[step]
        return np.where(best > 0, count - 1 - best % count, -1)

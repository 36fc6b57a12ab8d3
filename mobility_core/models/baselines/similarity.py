"""Exact search for the most similar path, through an inverted index.

Two paths score points for each step at which they are at the same location. The index has a posting list for each
step and location: the paths that are there at that step. Only paths in a query's own lists can score at all.
"""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import NOT_FOUND, Ints, expand_ranges, find_sorted, hash_rows
from mobility_core.models.paths import argmax_of_runs

_STEP_POINTS = 2
_START_POINTS = 3  # half a step more, so that the same start breaks a tie and does no more than that
_BATCH_CANDIDATES = 2**17  # paths that are compared with their queries at once


class _BestPaths(NamedTuple):
    """The most similar path that each query has met."""

    path: Ints  # (queries,) an index into the paths, or NOT_FOUND
    points: Ints  # (queries,)

    def improve(self, query: Ints, rivals: "_BestPaths") -> None:
        """Take each of these queries' rivals that has more points, or as many and an earlier place among the paths."""
        has_more = rivals.points > self.points[query]
        wins_tie = (rivals.points == self.points[query]) & (rivals.path < self.path[query])
        better = has_more | wins_tie
        self.path[query[better]] = rivals.path[better]
        self.points[query[better]] = rivals.points[better]


class SimilarityIndex:
    """An index of (paths, steps) distinct paths among so many locations."""

    def __init__(self, paths: Ints, locations: int) -> None:
        count, steps = paths.shape
        self.locations = locations
        self.by_step = np.ascontiguousarray(paths.T)  # (steps, paths)

        # The posting lists lie end to end: list k is postings[offsets[k]:offsets[k + 1]], in rising order.
        lists = self._lists_of(paths).T.ravel()
        path_numbers = np.tile(np.arange(count, dtype=np.int32), steps)
        self.postings = path_numbers[np.argsort(lists, kind="stable")]
        self.list_lengths = np.bincount(lists, minlength=steps * locations)
        self.offsets = np.append(0, np.cumsum(self.list_lengths))

        hashes = hash_rows(paths)
        self.by_hash = np.argsort(hashes)
        self.sorted_hashes = hashes[self.by_hash]

    def most_similar(self, queries: Ints) -> Ints:
        """(queries,) the first of the paths with the most points, or NOT_FOUND if no path scores.

        The (queries, steps) queries may be shorter than the paths.
        """
        identical = find_sorted(self.sorted_hashes, hash_rows(queries))
        is_new = identical == NOT_FOUND
        path = self.by_hash[identical]
        path[is_new] = self._search(queries[is_new])
        return path

    def _lists_of(self, paths: Ints) -> Ints:
        """(n, steps) the number of the posting list for each step of each path."""
        _, steps = paths.shape
        return paths + self.locations * np.arange(steps)

    def _search(self, queries: Ints) -> Ints:
        """Each query reads its posting lists from the shortest on, until no path that it has not met could win.

        Such a path is in none of the lists that were read, so it can score only at the other steps.
        """
        count, steps = queries.shape
        points = _points_by_step(steps)
        lists = self._lists_of(queries)
        shortest_first = np.argsort(self.list_lengths[lists], axis=1, kind="stable")

        best = _BestPaths(path=np.full(count, NOT_FOUND), points=np.zeros(count, np.int16))
        unread_points = np.full(count, points.sum())
        for step in shortest_first.T:  # (queries,) the step whose list each query reads now
            own_list = lists[np.arange(count), step]
            lengths = self.list_lengths[own_list]
            searching = np.flatnonzero((best.points <= unread_points) & (lengths > 0))
            for query in _batches_by_length(searching, lengths[searching]):
                best.improve(query, self._best_in_lists(queries[query], own_list[query]))
            unread_points -= points[step]
        return best.path

    def _best_in_lists(self, queries: Ints, lists: Ints) -> _BestPaths:
        """Compare each query with all the paths in one posting list, which is not empty."""
        _, steps = queries.shape
        lengths = self.list_lengths[lists]
        entries = expand_ranges(self.offsets[lists], self.offsets[lists + 1]).member
        candidates = self.postings[entries].astype(np.intp)

        points = np.zeros(len(candidates), np.int16)
        for step, step_points in enumerate(_points_by_step(steps)):
            is_same = self.by_step[step].take(candidates) == queries[:, step].repeat(lengths)
            points += is_same * step_points  # several times faster than adding under a mask
        winner = argmax_of_runs(points, lengths)
        return _BestPaths(path=candidates[winner], points=points[winner])


def _points_by_step(steps: int) -> Ints:
    return np.array([_START_POINTS] + [_STEP_POINTS] * (steps - 1), np.int16)


def _batches_by_length(queries: Ints, lengths: Ints) -> list[Ints]:
    """Split the queries so that the lengths of each batch's posting lists add up to about `_BATCH_CANDIDATES`."""
    batch_number = np.cumsum(lengths) // _BATCH_CANDIDATES
    batch_starts = np.flatnonzero(np.diff(batch_number)) + 1
    return np.split(queries, batch_starts)

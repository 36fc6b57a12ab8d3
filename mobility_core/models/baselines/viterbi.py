"""Exact Viterbi decoding over sparse transitions, for many sequences at once."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints, batches, expand_ranges

_BATCH_CELLS = 2**20  # states times sequences


class Viterbi:
    """Works backwards from the last symbol, so that sequences with the same ending share that part of the work."""

    def __init__(self, transitions: sparse.csr_array, emissions: Callable[[Ints], Floats]) -> None:
        """Every state has a successor. `emissions` gives new (states, symbols) log likelihoods in float32."""
        self.offsets, self.successor = transitions.indptr, transitions.indices
        self.weight, self.emissions = np.log(transitions.data).astype(np.float32), emissions
        # With the states in order of their number of successors, those that have a k-th one come first.
        degree = np.diff(self.offsets)
        order = np.argsort(-degree, kind="stable")
        edges = (self.offsets[order[: (degree > k).sum()]] + k for k in range(degree.max()))
        self.kth = [(self.successor[edge].astype(np.intp), self.weight[edge, None]) for edge in edges]
        self.place = np.argsort(order)

    def decode(self, starts: Ints, symbols: Ints) -> Ints:
        """(n, steps) the likeliest states behind (n, steps) symbols, which follow the known (n,) states `starts`."""
        paths, order = np.empty(symbols.shape, np.int32), np.lexsort(symbols.T)
        for batch in batches(len(order), max(32, _BATCH_CELLS // len(self.place))):
            rows = order[batch]
            state = starts[rows]
            for step, (values, ending) in enumerate(self._endings(symbols[rows])):
                owner, edge = expand_ranges(self.offsets[state], self.offsets[state + 1])
                scores = self.weight[edge] + values[self.successor[edge], ending[owner]]
                first = np.searchsorted(owner, np.arange(len(rows)))
                best = np.flatnonzero(scores == np.maximum.reduceat(scores, first)[owner])
                paths[rows, step] = state = self.successor[edge[best[np.searchsorted(best, first)]]]
        return paths

    def _endings(self, symbols: Ints) -> list[tuple[Floats, Ints]]:
        """For each step: (states, endings) the log likelihood of each distinct ending from there along the best path,
        and each sequence's ending. The sequences are sorted by their last symbol, and then by the one before."""
        differs, steps = np.arange(len(symbols)) == 0, list[tuple[Floats, Ints]]()
        for symbol in symbols.T[::-1]:
            differs[1:] |= symbol[1:] != symbol[:-1]
            values = self.emissions(symbol[differs])
            if steps:
                later, ending = steps[-1]
                values += self._best_successor(later).take(ending[differs], axis=1)
            steps.append((values, np.cumsum(differs) - 1))
        return steps[::-1]

    def _best_successor(self, values: Floats) -> Floats:
        """(states, n) the greatest sum of a transition's weight and the value of the state that it leads to."""
        best, scratch = np.full_like(values, -np.inf), np.empty_like(values)
        for successor, weight in self.kth:
            scores, some = scratch[: len(successor)], best[: len(successor)]
            values.take(successor, axis=0, out=scores, mode="clip")
            scores += weight
            np.maximum(some, scores, out=some)
        return best[self.place]

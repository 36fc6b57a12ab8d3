"""Exact Viterbi decoding over sparse transitions, for many sequences at once.

An ending is a sequence's symbols from some step on. A backward pass scores each ending from each state, by the log
likelihood of the best path that emits it. Sequences with the same ending share that work. A forward pass then leaves
the known start, and takes the best transition at each step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints, batches, expand_ranges
from mobility_core.models.paths import argmax_of_runs

_BATCH_CELLS = 2**20  # states times sequences: the scores of one step that are held at once
_MIN_BATCH = 32  # sequences, however many states there are


class _ScoredEndings(NamedTuple):
    """The distinct endings that begin at one step."""

    scores: Floats  # (states, endings)
    of_sequence: Ints  # (sequences,) the ending that each has


class _TransitionSlice(NamedTuple):
    """The k-th transition of every state that has one. The states with the most transitions come first."""

    successor: Ints  # (n,)
    log_probability: Floats  # (n, 1)


class Viterbi:
    """A decoder for one hidden Markov model."""

    def __init__(self, transitions: sparse.csr_array, log_emissions: Callable[[Ints], Floats]) -> None:
        """`transitions` holds (states, next states) probabilities, and gives every state a successor.

        `log_emissions` takes (n,) symbols, and returns a new (states, n) array of log likelihoods in float32.
        """
        self.log_emissions = log_emissions
        self.offsets = transitions.indptr  # state s has the transitions offsets[s]:offsets[s + 1]
        self.successor = transitions.indices
        self.log_probability = np.log(transitions.data).astype(np.float32)
        self.degree = np.diff(self.offsets)  # (states,) the number of transitions

        # In order of falling degree, the states that have a k-th transition are always the first ones.
        by_degree = np.argsort(-self.degree, kind="stable")
        self.place_by_degree = np.argsort(by_degree)
        self.slices = []
        for k in range(self.degree.max()):
            states = by_degree[: np.count_nonzero(self.degree > k)]
            transition = self.offsets[states] + k
            successor = self.successor[transition].astype(np.intp)
            self.slices.append(_TransitionSlice(successor, self.log_probability[transition, None]))

    def decode(self, starts: Ints, symbols: Ints) -> Ints:
        """(n, steps) the likeliest states behind (n, steps) symbols, which follow the known (n,) states `starts`."""
        paths = np.empty(symbols.shape, np.int32)
        by_ending = np.lexsort(symbols.T)
        batch_size = max(_MIN_BATCH, _BATCH_CELLS // len(self.degree))
        for batch in batches(len(symbols), batch_size):
            sequences = by_ending[batch]
            state = starts[sequences]
            for step, endings in enumerate(self._score_endings(symbols[sequences])):
                state = self._next_state(state, endings)
                paths[sequences, step] = state
        return paths

    def _score_endings(self, symbols: Ints) -> list[_ScoredEndings]:
        """The backward pass: the endings that begin at each step of (sequences, steps) symbols.

        The sequences are sorted by their last symbol, then by the one before, and so on. Equal endings are adjacent.
        """
        count, steps = symbols.shape
        is_new_ending = np.arange(count) == 0  # whether a sequence's ending differs from that of the one before it
        backwards = []
        shorter = None  # the endings that begin one step later
        for step in reversed(range(steps)):
            symbol = symbols[:, step]
            is_new_ending[1:] |= symbol[1:] != symbol[:-1]
            scores = self.log_emissions(symbol[is_new_ending])
            if shorter is not None:
                onward_scores = self._best_onward(shorter.scores)
                scores += onward_scores.take(shorter.of_sequence[is_new_ending], axis=1)
            shorter = _ScoredEndings(scores=scores, of_sequence=np.cumsum(is_new_ending) - 1)
            backwards.append(shorter)
        return backwards[::-1]

    def _best_onward(self, scores: Floats) -> Floats:
        """(states, endings) the highest sum of a transition's log probability and the score of its successor.

        Decoding spends its time here, so each slice of transitions is worked out in place, in one buffer.
        """
        best = np.full_like(scores, -np.inf)  # in order of falling degree
        buffer = np.empty_like(scores)
        for transitions in self.slices:
            count = len(transitions.successor)
            sums = buffer[:count]
            scores.take(transitions.successor, axis=0, out=sums, mode="clip")  # the default mode would copy
            sums += transitions.log_probability
            np.maximum(best[:count], sums, out=best[:count])
        return best[self.place_by_degree]

    def _next_state(self, state: Ints, endings: _ScoredEndings) -> Ints:
        """One step of the forward pass: (sequences,) the best successor of each sequence's state."""
        transitions = expand_ranges(self.offsets[state], self.offsets[state + 1])
        successor: Ints = self.successor[transitions.member]
        ending = endings.of_sequence[transitions.owner]
        scores = self.log_probability[transitions.member] + endings.scores[successor, ending]
        return successor[argmax_of_runs(scores, self.degree[state])]

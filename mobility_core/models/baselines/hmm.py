"""`hmm`: a hidden Markov model. The target group's locations are its states, and the source's are their symbols."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mobility_core.arrays import Array, Floats, Ints, expand_ranges
from mobility_core.models.base import Run, State, Translations
from mobility_core.models.baselines.viterbi import Viterbi
from mobility_core.models.paired import Corpus, PairTranslator, count_linked, unrated
from mobility_core.models.paths import after_start, distinct_paths, start_of
from mobility_core.models.rare_moves import MoveCounts, count_moves, move_keys
from mobility_core.section import Section
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.traces import Sources

MAX_DENSE_STATES = 64  # hmmlearn decodes up to this many. Its work grows with their square, so `Viterbi` takes more


class HiddenMarkov(PairTranslator[Section]):
    """The probabilities are counted from the linked pairs. The first state is the start, which both groups share.

    A state emits a symbol with the probability `emissions[symbol, state] + unseen[state] * overall[symbol]`. This is
    Witten-Bell smoothing, and leaves no source impossible.
    """

    compared_whole = True

    transitions: sparse.csr_array  # (states, next states)
    emissions: sparse.csr_array  # (symbols, states) the part of the probability that was counted
    unseen: Floats  # (states,) the part that is spread over all the symbols
    overall: Floats  # (symbols,) each one's share of all that was emitted

    def fit(self, corpus: Corpus, run: Run) -> None:
        self.known = self.common_starts(corpus.train)
        self._fit_transitions(corpus.train)
        self._fit_emissions(corpus.train)

    def _fit_transitions(self, pairs: Pairs) -> None:
        size = self.domain.size
        keys = move_keys(pairs.target[:, :-1], after_start(pairs.target), size)
        counted = count_moves(keys.ravel(), pairs.partner.repeat(pairs.sources.horizon), self.domain.min_users)
        one_more_stay = sparse.eye_array(size, format="csr")  # so that every state has a successor
        counts = _as_matrix(counted, size) + one_more_stay
        self.transitions = (counts / counts.sum(axis=1)[:, None]).tocsr()

    def _fit_emissions(self, pairs: Pairs) -> None:
        size = self.domain.size
        keys = move_keys(after_start(pairs.source), after_start(pairs.target), size)  # of a symbol and a state
        counts = _as_matrix(count_linked(keys, pairs, self.domain.min_users), size)
        # The more distinct symbols a state has emitted, the likelier it is to emit a new one.
        distinct_symbols = np.maximum(counts.count_nonzero(axis=0), 1)
        state_totals = counts.sum(axis=0) + distinct_symbols
        self.emissions = (counts / state_totals).tocsr()
        self.unseen = distinct_symbols / state_totals
        symbol_totals = counts.sum(axis=1) + 1
        self.overall = symbol_totals / symbol_totals.sum()

    def translate(self, sources: Sources) -> Translations:
        windows = distinct_paths(sources.locations)
        if self.domain.size <= MAX_DENSE_STATES and len(sources):  # hmmlearn refuses empty input
            paths = self._decode_with_hmmlearn(windows.paths)
        else:
            paths = self._viterbi.decode(start_of(windows.paths), after_start(windows.paths))
        return unrated(paths[windows.inverse])

    # Decoding among few locations

    def _decode_with_hmmlearn(self, windows: Ints) -> Ints:
        count, steps = windows.shape
        states = self.dense.predict(self.symbols(windows), lengths=[steps] * count)
        return after_start(states.reshape(count, steps))

    @cached_property
    def dense(self) -> Any:
        """The same model in hmmlearn, which reads `symbols`. Its memory grows with the square of the locations.

        hmmlearn cannot be told the first state of a sequence. So each state has a start symbol that no other emits,
        and gives that symbol half of its probability.
        """
        from hmmlearn.hmm import CategoricalHMM

        size = self.domain.size
        emissions = self.emissions.T.toarray() + np.outer(self.unseen, self.overall)  # (states, symbols)
        start_emissions = np.eye(size)
        model = CategoricalHMM(n_components=size, n_features=2 * size)
        model.startprob_ = np.full(size, 1 / size)
        model.transmat_ = self.transitions.toarray()
        model.emissionprob_ = np.hstack([emissions, start_emissions]) / 2
        return model

    def symbols(self, windows: Ints) -> Ints:
        """The (n, 1 + horizon) windows as the one column that `dense` reads, each beginning with its start symbol."""
        start_symbols = start_of(windows) + self.domain.size
        return np.column_stack([start_symbols, after_start(windows)]).reshape(-1, 1)

    # Decoding among many locations

    @cached_property
    def _viterbi(self) -> Viterbi:
        return Viterbi(self.transitions, self._log_emissions)

    def _log_emissions(self, symbols: Ints) -> Floats:
        """(states, symbols) the log of each emission's probability over its symbol's overall share, in float32.

        The division changes all paths alike. It leaves a state one value for all the symbols that it never emitted.
        """
        never_emitted = np.log(self.unseen).astype(np.float32)
        values = never_emitted[:, None].repeat(len(symbols), axis=1)
        entries = expand_ranges(self.emissions.indptr[symbols], self.emissions.indptr[symbols + 1])
        state = self.emissions.indices[entries.member]
        values[state, entries.owner] = self._counted_log_emissions[entries.member]
        return values

    @cached_property
    def _counted_log_emissions(self) -> Floats:
        """The value in `_log_emissions` of each entry of `emissions`."""
        entries = self.emissions.tocoo()
        symbol, state = entries.coords
        values: Floats = np.log(self.unseen[state] + entries.data / self.overall[symbol])
        return values

    # Saving and loading

    def state(self) -> State:
        return {
            **super().state(),
            "unseen": self.unseen,
            "overall": self.overall,
            **_matrix_to_state("transitions", self.transitions),
            **_matrix_to_state("emissions", self.emissions),
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        self.unseen = state["unseen"]
        self.overall = state["overall"]
        self.transitions = _matrix_from_state("transitions", state, self.domain.size)
        self.emissions = _matrix_from_state("emissions", state, self.domain.size)


def _as_matrix(counted: MoveCounts, size: int) -> sparse.csr_array:
    """(size, size) the counts of `move_keys`."""
    rows_and_columns = np.array(np.divmod(counted.keys, size), np.int32)
    return sparse.csr_array((counted.counts.astype(float), tuple(rows_and_columns)), shape=(size, size))


def _matrix_to_state(name: str, matrix: sparse.csr_array) -> State:
    return {f"{name}_data": matrix.data, f"{name}_indices": matrix.indices, f"{name}_indptr": matrix.indptr}


def _matrix_from_state(name: str, state: Mapping[str, Array], size: int) -> sparse.csr_array:
    arrays = (state[f"{name}_data"], state[f"{name}_indices"], state[f"{name}_indptr"])
    return sparse.csr_array(arrays, shape=(size, size))

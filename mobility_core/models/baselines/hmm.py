"""`hmm`: the target group's locations are hidden states, and the source's are what they emit."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints, expand_ranges
from mobility_core.models.base import Run, Translations
from mobility_core.models.baselines.viterbi import Viterbi
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import distinct_paths
from mobility_core.section import Section
from mobility_core.traces.traces import Sources

MAX_DENSE_STATES = 64
_CSR = ("data", "indices", "indptr")


class HiddenMarkov(PairTranslator[Section]):
    """Counted from the pairs. The first state is the start, which both groups share.

    Every state counts one more stay, so none lacks a successor. Emissions are mixed with the sources' overall shares
    by Witten and Bell's rule, so no source is impossible. hmmlearn decodes a small model, and `Viterbi` a large one.
    """

    def fit(self, corpus: Corpus, run: Run) -> None:
        size, source, target = self.domain.size, corpus.train.source, corpus.train.target
        moves = _count(target[:, :-1], target[:, 1:], size) + sparse.eye_array(size, format="csr")
        emitted = _count(source[:, 1:], target[:, 1:], size)  # a row for each symbol, and a column for each state
        kinds = np.maximum(emitted.count_nonzero(axis=0), 1)
        total, overall = emitted.sum(axis=0) + kinds, emitted.sum(axis=1) + 1
        self.learned = {"known": self.starts_of(source), "unseen": kinds / total, "overall": overall / overall.sum()}
        for name, shares in (("transitions", moves / moves.sum(axis=1)[:, None]), ("emissions", emitted / total)):
            self.learned |= {f"{name}_{part}": getattr(shares.tocsr(), part) for part in _CSR}

    def translate(self, sources: Sources) -> Translations:
        windows, index = distinct_paths(sources.locations)
        if self.domain.size > MAX_DENSE_STATES or not len(windows):
            return unrated(self._viterbi.decode(windows[:, 0], windows[:, 1:])[index])
        states = self.dense.predict(self.symbols(windows), [windows.shape[1]] * len(windows))
        return unrated(states.reshape(windows.shape)[index, 1:])

    @cached_property
    def dense(self) -> Any:
        """The model in hmmlearn, to be read with `symbols`. It takes 24 bytes for every two locations."""
        from hmmlearn.hmm import CategoricalHMM

        size, learned = self.domain.size, self.learned
        emissions = self._table("emissions").T.toarray() + np.outer(learned["unseen"], learned["overall"])
        model = CategoricalHMM(size, n_features=2 * size)
        model.startprob_, model.transmat_ = np.full(size, 1 / size), self._table("transitions").toarray()
        model.emissionprob_ = np.hstack([emissions, np.eye(size)]) / 2
        return model

    def symbols(self, windows: Ints) -> Ints:
        """The windows as hmmlearn's one column. A start has a symbol of its own, which only that state emits."""
        return np.column_stack([windows[:, 0] + self.domain.size, windows[:, 1:]]).reshape(-1, 1)

    def _table(self, name: str) -> sparse.csr_array:
        return sparse.csr_array(tuple(self.learned[f"{name}_{part}"] for part in _CSR), (self.domain.size,) * 2)

    @cached_property
    def _viterbi(self) -> Viterbi:
        table, unseen = self._table("emissions").tocoo(), self.learned["unseen"]
        offsets, floor = self.learned["emissions_indptr"], np.log(unseen).astype(np.float32)
        seen = np.log(unseen[table.col] + table.data / self.learned["overall"][table.row])

        def emissions(symbols: Ints) -> Floats:
            """Each is divided by the symbol's overall share, which is the same for every path."""
            values = floor[:, None].repeat(len(symbols), axis=1)
            column, entry = expand_ranges(offsets[symbols], offsets[symbols + 1])
            values[table.col[entry], column] = seen[entry]
            return values

        return Viterbi(self._table("transitions"), emissions)


def _count(rows: Ints, columns: Ints, size: int) -> sparse.csr_array:
    return sparse.coo_array((np.ones(rows.size), (rows.ravel(), columns.ravel())), (size, size)).tocsr()

"""Markov chains over everybody's transitions, as sparse tables."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats, Ints, expand_ranges, find_sorted
from mobility_core.models.base import Run, State
from mobility_core.models.prior import popularity, stay_or_popular
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import NOWHERE, Queries, Traces


class Table(NamedTuple):
    """What followed each suffix of one length. A suffix's key is its shorter suffix's row and its oldest location."""

    keys: Ints  # (suffixes,) sorted
    offsets: Ints  # (suffixes + 1,) into the next two
    successor: Ints
    share: Floats  # count / (the suffix's total + 1)
    rest: Floats  # (suffixes,) 1 / (total + 1), which goes to the shorter suffix


class Chain(Stepwise[Section]):
    """The longest suffix seen in training decides. Shorter ones weigh less than one of its transitions, so they only
    break its ties and fill the ranks after it."""

    def fit(self, traces: Traces, run: Run) -> None:
        size, self.tables = self.domain.size, []
        self.popularity = popularity(traces, size)
        answers = np.flatnonzero(traces.split == TRAIN).astype(np.int32)
        suffix: Ints = np.zeros(len(answers), np.int32)
        for length in range(1, self.order + 1):
            long_enough = traces.run_length[answers] > length
            answers, suffix = answers[long_enough], suffix[long_enough]
            key = suffix * np.int64(size) + traces.location[answers - length]
            suffix, keys = pd.factorize(key, sort=True)  # faster and leaner than np.unique
            pairs, counts = np.unique(suffix * np.int64(size) + traces.location[answers], return_counts=True)
            row, successor = np.divmod(pairs, size)
            rest = 1 / (np.bincount(row, counts, len(keys)) + 1)
            offsets = np.searchsorted(row, np.arange(len(keys) + 1)).astype(np.int32)
            share = (counts * rest[row]).astype(np.float32)
            self.tables.append(Table(keys, offsets, successor.astype(np.int32), share, rest.astype(np.float32)))

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        query, row, matches = np.arange(len(windows)), np.zeros(len(windows), np.int64), []
        for table, location in zip(self.tables, windows.T[::-1], strict=True):
            row = np.where(
                location[query] == NOWHERE, -1, find_sorted(table.keys, row * self.domain.size + location[query])
            )
            query, row = query[row >= 0], row[row >= 0]
            matches.append((table, query, row))

        weight, terms = np.ones(len(windows)), []
        for table, query, row in reversed(matches):
            owner, entry = expand_ranges(table.offsets[row], table.offsets[row + 1])
            terms.append((query[owner], table.successor[entry], weight[query][owner] * table.share[entry]))
            weight[query] *= table.rest[row]
        probabilities = stay_or_popular(windows[:, -1], self.popularity, weight)
        for query, successor, share in reversed(terms):
            probabilities[query, successor] += share
        return probabilities

    def state(self) -> State:
        tables = {f"{name}{k}": array for k, table in enumerate(self.tables) for name, array in table._asdict().items()}
        return {"popularity": self.popularity, **tables}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]
        self.tables = [Table(*(state[f"{name}{k}"] for name in Table._fields)) for k in range(self.order)]

"""Markov chains over everybody's transitions."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Run, State
from mobility_core.models.baselines.suffixes import (
    SuffixTable,
    back_off,
    count_suffixes,
    tables_from_state,
    tables_to_state,
)
from mobility_core.models.prior import popularity
from mobility_core.models.rare_moves import move_keys, user_of_rows
from mobility_core.models.stepwise import Stepwise
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Queries, Traces


class MarkovChain(Stepwise[Section]):
    """The longest suffix seen in training decides.

    All the shorter ones together weigh less than one of its transitions, so they only break its ties and fill the
    ranks after it.
    """

    compared_whole = True

    popularity: Floats  # (locations,)
    tables: list[SuffixTable]  # for suffixes of 1, 2 and so on up to `order` locations

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain)
        self.tables = []
        user = user_of_rows(traces)
        answers = np.flatnonzero(traces.split == TRAIN).astype(np.int32)  # rows of the traces
        suffix_row: Ints = np.zeros(len(answers), np.int32)  # every answer follows the empty suffix
        for length in range(1, self.order + 1):
            long_enough = traces.run_length[answers] > length
            answers = answers[long_enough]
            keys = move_keys(suffix_row[long_enough], traces.location[answers - length], self.domain.size)
            counted = count_suffixes(keys, traces.location[answers], user[answers], self.domain)
            self.tables.append(counted.table)
            answers = answers[counted.is_common]
            suffix_row = counted.row

    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        return back_off(self.tables, windows, current=windows[:, -1], popularity=self.popularity)

    def state(self) -> State:
        return {"popularity": self.popularity} | tables_to_state(self.tables)

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]
        self.tables = tables_from_state(state, self.order)

"""A sample of a split's rows, so that an evaluation's cost has a bound however much data there is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.parquet as pq

from mobility_core.arrays import Ints, hash_rows
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.traces import Traces

ALL_STEPS_ROWS = 400_000  # about the most rows of a split that the figures on all next steps are taken from
NEXT_PLACE_ROWS = 40_000  # the same for the next place
_SCALE = 1_000_000  # the share that is kept is a whole number of these parts


@dataclass(frozen=True)
class RowSample:
    """Whether a row is kept follows from its user and its step, and not from the shards or their order."""

    share: float

    @classmethod
    def of(cls, dataset: Dataset, share_in_split: float, most_rows: int) -> Self:
        rows = sum(pq.read_metadata(shard).num_rows for shard in dataset.shards)
        return cls(share=min(1, most_rows / (rows * share_in_split)))

    def keep(self, traces: Traces, rows: Ints) -> Ints:
        user_and_step = np.column_stack([traces.user[traces.trip(rows)], traces.step[rows]])
        draw = hash_rows(user_and_step) % np.uint64(_SCALE)
        kept: Ints = rows[draw < self.share * _SCALE]
        return kept

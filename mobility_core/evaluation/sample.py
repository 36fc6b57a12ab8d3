"""A sample of the test rows, so that the evaluation's further questions cost little however much data there is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.parquet as pq

from mobility_core.arrays import Ints, hash_rows
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.traces import Traces

_SAMPLE_ROWS = 40_000  # about the most test rows that are kept
_SCALE = 1_000_000  # the share that is kept is a whole number of these parts


@dataclass(frozen=True)
class RowSample:
    """Whether a row is kept follows from its user and its step, and not from the shards or their order."""

    share: float

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        rows = sum(pq.read_metadata(shard).num_rows for shard in dataset.shards)
        test_rows = rows * dataset.settings.split.test
        return cls(share=min(1, _SAMPLE_ROWS / test_rows))

    def keep(self, traces: Traces, rows: Ints) -> Ints:
        user_and_step = np.column_stack([traces.user[traces.trip(rows)], traces.step[rows]])
        draw = hash_rows(user_and_step) % np.uint64(_SCALE)
        kept: Ints = rows[draw < self.share * _SCALE]
        return kept

"""What the times of parsed rows tell with no cleaning. Each chunk counts within its own interval."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, run_starts
from mobility_core.records.chunks import open_chunk
from mobility_core.records.gathering import ParsedChunk


class _Rows(NamedTuple):
    """Those of one chunk, in which a user's are adjacent."""

    time: Ints
    user: Ints  # an index into `user_numbers`
    user_numbers: Ints


def count_rows(chunks: Sequence[ParsedChunk]) -> int:
    return sum(len(rows.time) for rows in _rows(chunks))


def last_times_by_user(chunks: Sequence[ParsedChunk]) -> Ints:
    """(users,) in no order."""
    users = [np.empty(0, np.int64)]
    last_times = [np.empty(0, np.int64)]
    for rows in _rows(chunks):
        starts = run_starts(rows.user)
        users.append(rows.user_numbers[rows.user[starts]])
        last_times.append(np.maximum.reduceat(rows.time, starts))
    by_user = pd.Series(np.concatenate(last_times)).groupby(np.concatenate(users), sort=False)
    return np.asarray(by_user.max(), np.int64)


def _rows(chunks: Sequence[ParsedChunk]) -> Iterator[_Rows]:
    """Of each chunk that has any."""
    for chunk in chunks:
        if not chunk.events.exists():
            continue
        batch = open_chunk(chunk.events)
        time = batch["time"].to_numpy()
        is_wanted = chunk.interval.holds(time)
        if is_wanted.any():
            user = batch["user"].indices.to_numpy()
            yield _Rows(time[is_wanted], user[is_wanted], batch["user"].dictionary.field("number").to_numpy())

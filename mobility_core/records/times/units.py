"""Times and durations are whole numbers of microseconds."""

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NO_TIME = np.iinfo(np.int64).min


def as_micros(times: pa.Array | pa.ChunkedArray) -> Ints:
    """From timestamps in microseconds, with `NO_TIME` for null."""
    micros: Ints = times.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return micros

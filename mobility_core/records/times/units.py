"""Times and durations are whole numbers of microseconds."""

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Ints
from mobility_core.units import MICROSECONDS_PER_DAY, MICROSECONDS_PER_MINUTE, MICROSECONDS_PER_SECOND, MINUTES_PER_HOUR

SECOND = MICROSECONDS_PER_SECOND
MINUTE = MICROSECONDS_PER_MINUTE
HOUR = MINUTES_PER_HOUR * MINUTE
DAY = MICROSECONDS_PER_DAY
NO_TIME = np.iinfo(np.int64).min


def as_micros(times: pa.Array | pa.ChunkedArray) -> Ints:
    """From timestamps in microseconds, with `NO_TIME` for null."""
    micros: Ints = times.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return micros

"""What comparing the models of one task gives."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, dict[str, Any]]  # model -> metric -> value
    # `strata`, and for next location also `calibration`, `misses`, `history` and `next_place`
    tables: dict[str, pd.DataFrame]

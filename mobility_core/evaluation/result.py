"""What comparing the models of one task gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

SERVED = "served_"  # before the name of a figure of `SavedModel.served`, where that differs from the compared model
SERVED_FIGURES = ("accuracy_validation", "accuracy_all_steps", "accuracy", "accuracy_top3")


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, dict[str, Any]]  # model -> metric -> value
    # `strata`, and for next location also `calibration`, `misses`, `history` and `next_place`
    tables: dict[str, pd.DataFrame]


def served_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Of a model's figures in a summary, the main ones as they are for its bundle."""
    return {name: figures.get(SERVED + name, figures[name]) for name in SERVED_FIGURES if name in figures}

"""Accuracy by how much of a user has been seen, on all next steps and not only on those after a whole window."""

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.evaluation.bootstrap import published
from mobility_core.evaluation.strata import Strata, Stratum, from_codes
from mobility_core.traces.traces import Traces

DIMENSION = "history"
_LONGEST = (1, 3, 6, 24, 72)  # the most seen steps in each stratum but the last
_METRIC_OF_LABEL = {
    "1": "accuracy_history_1",
    "2–3": "accuracy_history_2_to_3",
    "4–6": "accuracy_history_4_to_6",
    "7–24": "accuracy_history_7_to_24",
    "25–72": "accuracy_history_25_to_72",
    ">72": "accuracy_history_over_72",
}


def history_strata(traces: Traces, last: Ints) -> dict[str, Strata]:
    """A history's length is the steps in which the user was seen before the answer, over all their trips."""
    seen_steps = last + 1 - traces.first_row_of_user(last)
    return {DIMENSION: from_codes(np.searchsorted(_LONGEST, seen_steps), list(_METRIC_OF_LABEL))}


def history_figures(table: pd.DataFrame, model: str) -> dict[str, float | None]:
    """A model's part of the summary, from the `MetricSums.table`."""
    return {
        metric: published(table, model, "accuracy", Stratum(DIMENSION, label)).value
        for label, metric in _METRIC_OF_LABEL.items()
    }

"""Whether the answer is ranked first, or among the first three."""

from collections.abc import Iterable

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.ranking import rank_of

TOP = 3  # the answers that count for the metrics that end in `_top3`


def hits(scores_by_batch: Iterable[tuple[slice, Floats]], answers: Ints) -> dict[str, Array]:
    """`accuracy` and `accuracy_top3` of each example, from batches of (examples, locations) scores."""
    rank = np.empty(len(answers), np.int32)
    for batch, scores in scores_by_batch:
        rank[batch] = rank_of(scores, answers[batch])
    return {"accuracy": rank == 1, "accuracy_top3": rank <= TOP}

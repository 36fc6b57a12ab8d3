"""The models and two counting baselines, asked for the next place at the end of each step."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Ints
from mobility_core.evaluation.bootstrap import MetricSums, People, published
from mobility_core.evaluation.hits import hits
from mobility_core.evaluation.place_counts import PlaceCounts
from mobility_core.evaluation.sample import RowSample
from mobility_core.models.ranking import predict, query_batches
from mobility_core.models.store import SavedModel
from mobility_core.traces.next_places import NextPlaces
from mobility_core.traces.split import TEST
from mobility_core.traces.traces import Queries, Traces

MOVE_COUNTS = "move_counts"
POPULAR_UNVISITED = "popular_unvisited"


class NextPlaceExamples(NamedTuple):
    queries: Queries
    answers: Ints  # (queries,) locations


def next_place_examples(traces: Traces, last: Ints, split: int) -> NextPlaceExamples:
    """Those of the rows `last` that have a next place, whose row is in `split`."""
    answer_rows = NextPlaces(traces).rows_after(last, Queries.of(traces, last).present_place)
    is_example = (answer_rows != NOT_FOUND) & (traces.split[answer_rows] == split)
    return NextPlaceExamples(Queries.of(traces, last[is_example]), traces.location[answer_rows[is_example]])


def sum_next_places(
    models: Mapping[str, SavedModel], counts: PlaceCounts, traces: Traces, sample: RowSample
) -> MetricSums:
    test_rows = sample.keep(traces, np.flatnonzero(traces.split == TEST))
    examples = next_place_examples(traces, test_rows, TEST)
    queries, answers = examples
    values = baseline_hits(counts, examples)
    for name, saved in models.items():
        values[name] = hits(predict(saved.model, queries, next_place=True), answers)
    return MetricSums.of(People.at(traces, queries.last), {}, values)


def baseline_hits(counts: PlaceCounts, examples: NextPlaceExamples) -> dict[str, dict[str, Array]]:
    """By counting baseline, the `hits` of each example."""
    queries, answers = examples
    batches = list(query_batches(len(queries), locations=len(counts.visits)))
    return {
        MOVE_COUNTS: hits(((batch, counts.move_counts(queries[batch])) for batch in batches), answers),
        POPULAR_UNVISITED: hits(((batch, counts.popular_unvisited(queries[batch])) for batch in batches), answers),
    }


def next_place_figures(table: pd.DataFrame, model: str) -> dict[str, float | None]:
    """A model's part of the summary, from the `MetricSums.table`. The baselines' figures stand beside its own."""
    figures = published(table, model, "accuracy").named("next_place")
    figures |= published(table, model, "accuracy_top3").named("next_place_top3")
    for baseline in (MOVE_COUNTS, POPULAR_UNVISITED):
        figures[f"next_place_{baseline}"] = published(table, baseline, "accuracy").value
        figures[f"next_place_{baseline}_top3"] = published(table, baseline, "accuracy_top3").value
    return figures

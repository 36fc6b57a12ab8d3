"""The next place, its counting baselines and the lengths of history, against values worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest

import mobility_core as mc
from mobility_core.evaluation.next_place import next_place_examples
from mobility_core.evaluation.place_counts import PlaceCounts
from mobility_core.evaluation.sample import RowSample
from mobility_core.models.ranking import top
from mobility_core.traces.split import TEST, TRAIN
from mobility_core.traces.traces import Queries
from mobility_core.traces.within import Within
from tests.toys import traces, walkers


def examples_of(seen):
    queries, answers = next_place_examples(seen, np.arange(len(seen)), TRAIN)
    return dict(zip(queries.last.tolist(), answers.tolist(), strict=True))


def test_the_next_place_skips_stays_and_gaps_and_ends_with_the_trip():
    assert examples_of(traces([[0, 0, None, 1, 2, 2], [2, 3], [4]])) == {0: 1, 1: 1, 2: 2, 5: 3}


def test_the_place_to_leave_is_that_of_the_last_event():
    seen = traces([[0, 1, 1, 2]])
    last_location = np.array([1, 3, 1, 2])
    ones = np.ones(4, int)
    ended = replace(seen, within=Within(last_location, seen.location, ones, ones, ones))
    assert examples_of(ended) == {0: 2, 1: 1, 2: 2}


def test_the_counting_baselines():
    # The visits are 3, 2, 4, 1 and 0. From location 0, two moves go to 1 and one goes to 3.
    seen = traces([[0, 1, 2, 2, 2, 2], [0, None, 1], [0, 3], [0, 4, 4]], splits=[TRAIN, TRAIN, TRAIN, TEST])
    counts = PlaceCounts.of(seen, locations=5)
    asked = Queries.of(traces([[2, 0]]), np.array([1]))
    assert top(counts.move_counts(asked), 5).locations.tolist() == [[1, 3, 2, 4, 0]]
    assert top(counts.popular_unvisited(asked), 5).locations.tolist() == [[1, 3, 4, 2, 0]]


def test_a_sample_keeps_a_row_whatever_else_there_is():
    seen = traces([[0] * 500, [1] * 500])
    kept = RowSample(share=0.2).keep(seen, np.arange(1000))
    assert len(kept) == pytest.approx(200, abs=40)
    alone = RowSample(share=0.2).keep(seen.of_trips(np.array([1])), np.arange(500))
    assert (alone + 500).tolist() == kept[kept >= 500].tolist()


@pytest.mark.parametrize(("min_count", "expected"), [(0, 1), (1000, None)])
def test_every_evaluation_has_the_next_place_and_the_lengths_of_history(min_count, expected):
    data = mc.prepare(walkers(200), window=3, privacy={"min_count": min_count})
    result = mc.evaluate([mc.train("gmm", data)])
    figures = result.loc["gmm"]
    for metric in ("next_place", "next_place_top3", "next_place_move_counts", "accuracy_history_1"):
        assert figures[metric] == expected
    assert figures["accuracy_history_25_to_72"] is None
    if expected:
        history = result.attrs["history"]
        examples = dict(zip(history["stratum"], history["examples"], strict=True))
        users = examples["1"]
        assert [examples[label] for label in ("2–3", "4–6", "7–24", "all")] == [2 * users, 3 * users, users, 7 * users]

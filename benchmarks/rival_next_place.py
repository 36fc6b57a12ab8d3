"""Gradient-boosted trees for the next place, as a data scientist would write them with LightGBM.

Each example has some candidates, and a binary classifier scores each. The crowd's shares for a training example come
from the other users' folds. The size of the trees and their number are chosen on the validation examples.
"""

from typing import NamedTuple

import lightgbm
import numpy as np

from mobility_core.arrays import Floats, Ints, expand_ranges, hash_integers
from mobility_core.evaluation.next_place import NextPlaceExamples, next_place_examples
from mobility_core.models.ranking import query_batches
from mobility_core.places.geometry import distance_km
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries, Traces
from mobility_core.units import MINUTES_PER_DAY

CANDIDATES = 24
FOLDS = 5
MAX_TRAINING_EXAMPLES = 80_000
MAX_VALIDATION_EXAMPLES = 10_000
LEAVES = (15, 63)  # the sizes that are tried
MAX_TREES = 600
PATIENCE = 30
RECENT_ROWS = 24  # over which a visit's weight falls by a factor of e
NEVER = 10_000  # rows since a visit that did not happen
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.8,
    "lambda_l2": 10,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}


class CrowdShares(NamedTuple):
    from_present: Floats  # (locations, locations) of the next places after a present place
    from_previous: Floats  # (locations, locations) of the next places, by the place before the present one
    by_hour: Floats  # (24, locations) of the next places of the steps in an hour
    by_group: Floats  # (groups + 1, locations)
    popularity: Floats  # (locations,)


class Table(NamedTuple):
    candidates: Ints  # (examples, candidates)
    features: Floats  # (examples * candidates, features)


class NextPlaceTrees:
    def __init__(self, domain: Domain, traces: Traces) -> None:
        """Fit to the training rows."""
        self.domain = domain
        training = _examples(traces, TRAIN)
        self.crowd = _count_crowd(domain, training)

        fold = hash_integers(traces.user[traces.trip(training.queries.last)]) % np.uint64(FOLDS)
        is_sampled = _is_sampled(len(fold), MAX_TRAINING_EXAMPLES)
        parts = [
            self._labelled(
                _part(training, is_sampled & (fold == number)), _count_crowd(domain, _part(training, fold != number))
            )
            for number in range(FOLDS)
        ]
        features, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        training_set = lightgbm.Dataset(features, labels, categorical_feature=[0, 1])

        validation = _examples(traces, VALIDATION)
        validation = _part(validation, _is_sampled(len(validation.answers), MAX_VALIDATION_EXAMPLES))
        validation_set = training_set.create_valid(*self._labelled(validation, self.crowd))
        boosters = [
            lightgbm.train(
                PARAMETERS | {"num_leaves": leaves},
                training_set,
                MAX_TREES,
                valid_sets=[validation_set],
                callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            )
            for leaves in LEAVES
        ]
        self.booster = min(boosters, key=lambda booster: booster.best_score["valid_0"]["binary_logloss"])

    def scores(self, queries: Queries) -> Floats:
        """(queries, locations), which are zero for all but the candidates."""
        table = _table(self.domain, queries, self.crowd)
        scores = np.zeros((len(queries), self.domain.size))
        predicted = self.booster.predict(table.features, num_threads=1)
        np.put_along_axis(scores, table.candidates, np.reshape(predicted, table.candidates.shape), axis=1)
        return scores

    def _labelled(self, examples: NextPlaceExamples, crowd: CrowdShares) -> tuple[Floats, Floats]:
        batches = query_batches(len(examples.answers), self.domain.size)
        tables = [_table(self.domain, examples.queries[batch], crowd) for batch in batches]
        is_answer = np.concatenate([table.candidates for table in tables]) == examples.answers[:, None]
        return np.concatenate([table.features for table in tables]), is_answer.ravel().astype(np.float32)


def _examples(traces: Traces, split: int) -> NextPlaceExamples:
    return next_place_examples(traces, np.flatnonzero(traces.split == split), split)


def _part(examples: NextPlaceExamples, keep: np.ndarray) -> NextPlaceExamples:
    return NextPlaceExamples(examples.queries[keep], examples.answers[keep])


def _is_sampled(count: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).random(count) < most / count


def _count_crowd(domain: Domain, examples: NextPlaceExamples) -> CrowdShares:
    queries, answers = examples
    traces = queries.traces

    def shares(condition: Ints, values: int) -> Floats:
        counts = np.zeros((values, domain.size), np.float32)
        np.add.at(counts, (condition, answers), 1)
        return counts / (counts.sum(axis=1, keepdims=True) + 1)

    return CrowdShares(
        from_present=shares(queries.present_place, domain.size),
        from_previous=shares(_previous_place(queries), domain.size),
        by_hour=shares(domain.clock.hour(traces.step[queries.last]), 24),
        by_group=shares(traces.group[traces.trip(queries.last)], len(domain.groups) + 1),
        popularity=np.bincount(answers, minlength=domain.size) / len(answers),
    )


def _previous_place(queries: Queries) -> Ints:
    """Where the user was before the present place, in this step or in an earlier one of the trip."""
    traces = queries.traces
    assert traces.within is not None
    rows = np.arange(len(traces))
    arrives = np.append(True, traces.location[1:] != traces.location[:-1])
    stay_start = np.maximum.accumulate(np.where(arrives, rows, 0))[queries.last]
    row_before = np.maximum(stay_start - 1, traces.offsets[traces.trip(queries.last)])
    within_step = traces.within.location_before[queries.last]
    return np.where(within_step != queries.present_place, within_step, traces.location[row_before])


def _own_visits(domain: Domain, queries: Queries) -> dict[str, Floats]:
    """(queries, locations) arrays from each user's rows so far."""
    traces = queries.traces
    assert traces.within is not None
    query, row = expand_ranges(traces.first_row_of_user(queries.last), queries.last + 1)
    rows_back = queries.last[query] - row
    steps_back = traces.step[queries.last][query] - traces.step[row]
    location = traces.location[row]

    def total(weights: np.ndarray, at: Ints = location) -> Floats:
        sums = np.bincount(query * domain.size + at, weights, len(queries) * domain.size)
        return sums.reshape(len(queries), domain.size)

    rows_since = np.full((len(queries), domain.size), NEVER)
    np.minimum.at(rows_since, (query, location), rows_back)
    is_first = row == traces.first_row_of_user(queries.last)[query]
    follows_present = ~is_first & (traces.within.last_location[row - 1] == queries.present_place[query])
    follows_night = ~is_first & (
        traces.step[row] // domain.clock.steps_a_day != traces.step[row - 1] // domain.clock.steps_a_day
    )
    ones = np.ones(len(row))
    return {
        "visits": total(ones),
        "recent": total(np.exp(-rows_back / RECENT_ROWS)),
        "after_present": total(follows_present),
        "same_time_of_day": total((steps_back > 0) & (-steps_back % domain.clock.steps_a_day <= 3)),
        "mornings": total(follows_night),
        "passed": total(ones, traces.within.location_before[row]) + total(ones, traces.within.last_location[row]),
        "rows_since": rows_since,
    }


def _table(domain: Domain, queries: Queries, crowd: CrowdShares) -> Table:
    traces = queries.traces
    assert traces.within is not None
    last = queries.last
    trip = traces.trip(last)
    present = queries.present_place
    previous = _previous_place(queries)
    own = _own_visits(domain, queries)
    own_share = own["visits"] / own["visits"].sum(axis=1, keepdims=True)

    merit = crowd.from_present[present] + 0.5 * own_share + 0.1 * crowd.popularity
    merit[np.arange(len(queries)), present] = -1
    candidates = np.argsort(-merit, axis=1)[:, : min(CANDIDATES, domain.size - 1)]

    def at_candidates(values: Floats) -> Floats:
        return np.take_along_axis(values, candidates, axis=1)

    def km_from(location: Ints) -> Floats:
        return distance_km(domain.points[candidates], domain.points[location, None])

    minute = domain.clock.minute_of_week(traces.step[last])
    first = traces.offsets[trip]
    ending = traces.within[last]
    of_example = [
        traces.group[trip],
        minute % MINUTES_PER_DAY,
        minute // MINUTES_PER_DAY,
        last - first,
        traces.step[last] - traces.step[first],
        traces.step[last] - traces.step[np.maximum(last - 1, first)],
        ending.arrival_percent,
        ending.last_percent,
        ending.events,
        present == queries.current_location,
    ]
    columns = [
        candidates,  # the first two columns are categories
        present[:, None],
        at_candidates(crowd.from_present[present]),
        at_candidates(crowd.from_previous[previous]),
        at_candidates(crowd.by_hour[domain.clock.hour(traces.step[last])]),
        at_candidates(crowd.by_group[traces.group[trip]]),
        crowd.popularity[candidates],
        at_candidates(crowd.from_present[present] * (own["passed"] + own["visits"] == 0)).sum(axis=1, keepdims=True),
        at_candidates(own_share),
        *(at_candidates(values) for values in own.values()),
        km_from(present),
        km_from(previous),
        km_from(traces.location[first]),
        candidates == previous[:, None],
        candidates == queries.current_location[:, None],
        *(values[:, None] for values in of_example),
    ]
    features = np.stack([np.broadcast_to(column, candidates.shape) for column in columns], axis=-1, dtype=np.float32)
    return Table(candidates=candidates, features=features.reshape(-1, len(columns)))

"""`trees`: gradient-boosted trees that choose among a few candidate locations.

This is also the worked example of a model of your own. Of the library it uses only `mobility_core.plugin`, so a copy
of this file in a workspace runs as it is, with `my_trees: {class: "trees:Trees"}` under `models`.

A query's candidates come from the crowd's moves and from the user's own visits. The trees score each candidate, and a
softmax gives the probabilities. One set of trees answers for any step ahead, and for the next place. The file has the
model first, then its training, the crowd's tables, and the features.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xgboost
from pydantic import Field
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import softmax

from mobility_core import plugin
from mobility_core.plugin import Array, Domain, Floats, Ints, Queries, State, Traces, find_sorted, move_keys

NEXT_PLACE = 0  # as `ahead`, this asks for the next place, whenever it comes
LEAST_PROBABILITY = 1e-6
BATCH = 4096  # queries whose features are worked out at once

MAX_ROWS = 3_000_000  # of larger data, the crowd is a sample of the parties
MAX_STEPS = 25  # training's silences, and its horizons after them, are shorter. Short ones are the commonest
OTHER_EXAMPLES = 0.3  # of later steps, of the next place, and for validation, for each example of the next step
FOLDS = 4
PATIENCE = 10  # trees without a better validation loss
BINS = 64  # of each feature
PARAMETERS = {
    "max_bin": BINS,
    "colsample_bytree": 0.7,
    "reg_lambda": 20,
    "min_child_weight": 5,  # a leaf expects at least about so many answers
    "disable_default_eval_metric": True,
    "nthread": 1,  # so that the number of cores changes nothing
}

HISTORY_ROWS = 168  # how many of a user's latest steps are read
PREVIOUS_ROWS = 6  # how many are searched for the place before the present one
RECENCY_ROWS = 12  # over so many, the weight of a visit falls by a factor of e
PART_OF_DAY_HOURS = 3
SAME_TIME_OF_DAY = 1.5 / 24  # of a day, either way
FIRST_ODDS = 20  # before any tree, of a candidate with a whole share against "none of the candidates"
LEAST_SHARE = 0.002  # that a candidate starts with
RULED_OUT = -20  # a score


class TreesSettings(plugin.Section):
    candidates: int = Field(16, ge=2)  # for each query
    examples: int = Field(120_000, ge=100)  # of the next step, at most
    max_trees: int = Field(200, ge=1)
    depth: int = Field(6, ge=1)
    learning_rate: float = Field(0.2, gt=0)
    seed: int = Field(0, ge=0, lt=2**31)


class Trees(plugin.Predictor[TreesSettings]):
    Settings = TreesSettings
    reads_within = True
    servable = True  # the crowd's tables hold no rare move, and no user's repeats weigh much in the trees

    def fit(self, traces: Traces, run: plugin.Run) -> None:
        domain = self.domain
        settings = self.settings
        is_sampled = uniform(traces.party, settings.seed) < MAX_ROWS / len(traces)
        traces = traces.of_trips(np.flatnonzero(is_sampled))
        self.crowd = Crowd.count(traces, domain, settings.candidates)

        # A training example's shares come from the parties of the other folds, or they would give its answer away.
        examples = draw_examples(traces, domain, plugin.TRAIN, settings.examples, settings.seed)
        fold = plugin.hash_integers(traces.party) % np.uint64(FOLDS)
        fold_of_example = fold[traces.trip(examples.queries.last)]
        folds = []
        for number in range(FOLDS):
            others = traces.of_trips(np.flatnonzero(fold != number))
            crowd = Crowd.count(others, domain, settings.candidates)
            folds.append((examples.where(fold_of_example == number), crowd))
        training = Loss(folds)
        held_out = draw_examples(traces, domain, plugin.VALIDATION, OTHER_EXAMPLES * settings.examples, settings.seed)
        validation = Loss([(held_out, self.crowd)], bins_of=training.matrix)

        self.booster = xgboost.train(
            PARAMETERS | {"max_depth": settings.depth, "learning_rate": settings.learning_rate, "seed": settings.seed},
            training.matrix,
            num_boost_round=settings.max_trees,
            obj=lambda scores, _: training.derivatives(scores),
            evals=[(validation.matrix, "validation")],
            custom_metric=lambda scores, _: ("loss", validation.mean(scores)),
            callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)],
            verbose_eval=False,
        )
        run.facts["trees"] = self.booster.num_boosted_rounds()

    def probabilities(self, queries: Queries) -> Floats:
        probabilities = np.tile(self.crowd.popularity, (len(queries), 1))
        for batch in plugin.batches(len(queries), BATCH):
            choices = choices_for(queries[batch], self.crowd)
            scores = self.booster.inplace_predict(choices.features, base_margin=choices.first_scores)
            chosen, of_none = choose(scores.reshape(choices.candidates.shape))

            # The other locations share the rest by their popularity.
            rows = probabilities[batch]
            np.put_along_axis(rows, choices.candidates, 0, axis=1)
            rows *= ((of_none + LEAST_PROBABILITY) / (rows.sum(axis=1) + LEAST_PROBABILITY))[:, None]
            np.put_along_axis(rows, choices.candidates, chosen + LEAST_PROBABILITY, axis=1)
            rows /= rows.sum(axis=1, keepdims=True)
        return probabilities

    def next_place_probabilities(self, queries: Queries) -> Floats:
        asked = replace(queries, ahead=np.full(len(queries), NEXT_PLACE))
        return plugin.rule_out(self.probabilities(asked), queries.present_place)

    def state(self) -> State:
        return {"weights": np.frombuffer(self.booster.save_raw("ubj"), np.uint8), **self.crowd.tables}

    def restore(self, state: Mapping[str, Array]) -> None:
        tables = dict(state)
        self.booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(tables.pop("weights")))
        self.crowd = Crowd(tables, self.domain, self.settings.candidates)


def choose(scores: Floats) -> tuple[Floats, Floats]:
    """From (queries, candidates) scores, their probabilities and the (queries,) rest. "None of them" scores zero."""
    probabilities = softmax(np.pad(scores, [(0, 0), (0, 1)]), axis=1)
    return probabilities[:, :-1], probabilities[:, -1]


# Training


class Examples(NamedTuple):
    queries: Queries
    answers: Ints  # (queries,)
    weights: Floats  # (queries,)

    def where(self, keep: plugin.Bools) -> "Examples":
        return Examples(self.queries[keep], self.answers[keep], self.weights[keep])


def draw_examples(traces: Traces, domain: Domain, split: int, most: float, seed: int) -> Examples:
    """Questions whose answers are in a split: of the next step, of a later one, and of the next place."""
    rows = np.arange(len(traces))
    trip = traces.trip(rows)
    moment = trip * np.int64(2**32) + traces.step  # rises from row to row
    row_key = plugin.hash_integers(traces.user[trip]) + traces.step.astype(np.uint64)

    # Each row gets one question of each kind. Before a later step, the user may have been silent for some steps.
    later_silence = (MAX_STEPS ** uniform(row_key, seed + 1)).astype(int) - 1
    later = later_silence + (MAX_STEPS ** uniform(row_key, seed + 2)).astype(int)
    was_silent = np.roll(moment, -1) > moment + later_silence
    later_row = np.where(was_silent & (later > 1), find_sorted(moment, moment + later), plugin.NOT_FOUND)
    next_place_row = plugin.NextPlaces(traces).rows_after(rows, Queries.of(traces, rows).present_place)
    answer_row = np.stack([find_sorted(moment, moment + 1), later_row, next_place_row])  # (kinds, rows)
    ahead = np.stack(np.broadcast_arrays(1, later, NEXT_PLACE))
    silence = np.stack(np.broadcast_arrays(0, later_silence, 0))

    has_answer = (answer_row != plugin.NOT_FOUND) & (traces.split[answer_row] == split)
    wanted = most * np.array([1, OTHER_EXAMPLES, OTHER_EXAMPLES])
    chance = wanted / np.maximum(has_answer.sum(axis=1), 1)
    is_drawn = has_answer & (uniform(plugin.hash_integers(row_key) + ahead.astype(np.uint64), seed) < chance[:, None])
    _, last = np.nonzero(is_drawn)
    observed = plugin.Observed(since=np.zeros(len(last)), until=traces.step[last] + 1.0 + silence[is_drawn])
    queries = Queries(traces, last, ahead[is_drawn], observed)
    answers = traces.location[answer_row[is_drawn]]

    # A user's repeats of a move count no more than other users' do, and those of a rare move count once.
    question = move_keys(queries.ahead, queries.present_place, domain.size)
    moves = move_keys(question, answers, domain.size)
    return Examples(queries, answers, plugin.move_weights(moves, users_of(queries), domain.min_users, rare_times=1))


def uniform(keys: Array, seed: int) -> Floats:
    """A number from 0 to 1 for each key. Unlike a generator's, it does not depend on the other keys."""
    return plugin.hash_integers(plugin.hash_integers(keys) + np.uint64(seed)) / 2.0**64


class Loss:
    """The weighted cross-entropy of some examples, each part of which comes with the crowd that it may see."""

    def __init__(self, parts: list[tuple[Examples, "Crowd"]], bins_of: xgboost.DMatrix | None = None) -> None:
        batches = []
        for examples, crowd in parts:
            queries = examples.queries
            batches += [choices_for(queries[batch], crowd) for batch in plugin.batches(len(queries), BATCH)]
        choices = Choices(*map(np.concatenate, zip(*batches, strict=True)))
        self.is_answer = choices.candidates == np.concatenate([part.answers for part, _ in parts])[:, None]
        self.weights = np.concatenate([part.weights for part, _ in parts])
        self.matrix = xgboost.QuantileDMatrix(
            choices.features, base_margin=choices.first_scores, max_bin=BINS, ref=bins_of, nthread=1
        )

    def mean(self, scores: Floats) -> float:
        chosen, of_none = choose(scores.reshape(self.is_answer.shape))
        of_answer = np.where(self.is_answer.any(axis=1), (chosen * self.is_answer).sum(axis=1), of_none)
        return float(np.average(-np.log(of_answer + LEAST_PROBABILITY), weights=self.weights))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """The first and the second, by each score."""
        chosen, _ = choose(scores.reshape(self.is_answer.shape))
        gradient = (chosen - self.is_answer) * self.weights[:, None]
        curvature = chosen * (1 - chosen) * self.weights[:, None]
        return gradient.ravel(), curvature.ravel()


def users_of(queries: Queries) -> Ints:
    return queries.traces.user[queries.traces.trip(queries.last)]


# The crowd


class Crowd:
    """Where the training users went next, in each of the contexts that `contexts_of` tells apart."""

    def __init__(self, tables: State, domain: Domain, candidates: int) -> None:
        self.tables = tables  # for each context, its sorted `move_keys` and their shares
        self.domain = domain
        size = domain.size
        visited = self.shares("anywhere", np.zeros(1, int), np.arange(size)[None]).ravel() + LEAST_PROBABILITY
        self.popularity: Floats = visited / visited.sum()  # (locations,)

        # From each place, the commonest moves, filled up with the nearest locations
        count = min(candidates, size)
        _, nearest = KDTree(domain.points).query(domain.points, k=range(1, count + 1))
        moves = csr_array((tables["present.shares"], np.divmod(tables["present.keys"], size)), shape=(size, size))
        self.usual = highest(moves + sparse_rows(nearest, LEAST_PROBABILITY, size), count)  # (locations, candidates)

    @classmethod
    def count(cls, traces: Traces, domain: Domain, candidates: int) -> "Crowd":
        """From each training step to its trip's next one. `count_moves` leaves out the moves of too few users."""
        rows = np.flatnonzero(traces.split[1:] == plugin.TRAIN)
        last = rows[traces.trip(rows) == traces.trip(rows + 1)]
        moves = Queries(traces, last, ahead=traces.step[last + 1] - traces.step[last])
        user = users_of(moves)
        tables: State = {}
        for name, context in contexts_of(moves, domain).items():
            keys = move_keys(context, traces.location[last + 1], domain.size)
            common = plugin.count_moves(keys, user, domain.min_users)
            _, context_of_move = np.unique(common.keys // domain.size, return_inverse=True)
            totals = np.bincount(context_of_move, common.counts) + domain.min_users  # with room for the rare moves
            tables[f"{name}.keys"] = common.keys
            tables[f"{name}.shares"] = (common.counts / totals[context_of_move]).astype(np.float32)
        return cls(tables, domain, candidates)

    def shares(self, name: str, context: Ints, locations: Ints) -> Floats:
        """(queries, k) the share of each of the locations, among the moves in each of the (queries,) contexts."""
        index = find_sorted(
            self.tables[f"{name}.keys"], move_keys(context[:, None], locations, self.domain.size).ravel()
        )
        is_found = index != plugin.NOT_FOUND
        shares = np.zeros(len(index), np.float32)
        shares[is_found] = self.tables[f"{name}.shares"][index[is_found]]
        return shares.reshape(locations.shape)


def contexts_of(queries: Queries, domain: Domain) -> dict[str, Ints]:
    """(queries,) numbers for each of the circumstances by which the crowd's moves are counted."""
    traces = queries.traces
    present = queries.present_place
    hour = domain.clock.hour(traces.step[queries.last] + np.maximum(queries.ahead, 1))
    group = traces.group[traces.trip(queries.last)] - plugin.NOWHERE  # from zero, for users with no group
    return {
        "anywhere": np.zeros(len(queries), int),
        "present": present,
        "previous_and_present": move_keys(previous_place(queries), present, domain.size),
        "hour": hour,
        "hour_and_present": move_keys(hour // PART_OF_DAY_HOURS, present, domain.size),
        "group": group,
        "group_and_present": move_keys(group, present, domain.size),
    }


def previous_place(queries: Queries) -> Ints:
    """(queries,) where the trip was before the present place, or the present place if that was long ago."""
    traces = queries.traces
    assert traces.within is not None
    present = queries.present_place
    first = traces.offsets[traces.trip(queries.last)]
    previous = present
    for rows_back in reversed(range(PREVIOUS_ROWS)):
        row = np.maximum(queries.last - rows_back, first)
        for place in (traces.within.location_before[row], traces.within.last_location[row]):
            previous = np.where(place != present, place, previous)
    return previous


def sparse_rows(columns: Ints, values: Floats | float, size: int) -> csr_array:
    """(n, size) with the values in the (n, k) columns."""
    rows, _ = np.indices(columns.shape)
    filled = np.broadcast_to(values, columns.shape)
    return csr_array((filled.ravel(), (rows.ravel(), columns.ravel())), shape=(len(columns), size))


def highest(matrix: csr_array, count: int) -> Ints:
    """(rows, count) the columns of each row's highest values, in rising order. Each row must have that many."""
    entries = matrix.tocoo()
    best_first = entries.col[np.lexsort((entries.col, -entries.data, entries.row))]
    return np.sort(best_first[matrix.indptr[:-1, None] + np.arange(count)], axis=1)


# Candidates and features


class Choices(NamedTuple):
    """What the trees choose among."""

    candidates: Ints  # (queries, candidates) rising in each row
    features: Floats  # (queries * candidates, features)
    first_scores: Floats  # (queries * candidates,) a guess, which the trees correct


class History:
    """The latest rows of each query's user, up to the query's own, laid end to end."""

    def __init__(self, queries: Queries) -> None:
        first = np.maximum(queries.traces.first_row_of_user(queries.last), queries.last + 1 - HISTORY_ROWS)
        self.query, self.row = plugin.expand_ranges(first, queries.last + 1)
        self.rows_back = queries.last[self.query] - self.row
        weight = np.exp(-self.rows_back / RECENCY_ROWS)
        self.recency = weight / np.bincount(self.query, weight)[self.query]  # adds up to one for each query


def choices_for(queries: Queries, crowd: Crowd) -> Choices:
    history = History(queries)
    candidates = candidates_for(queries, history, crowd)
    contexts = contexts_of(queries, crowd.domain)
    shares = {name: crowd.shares(name, context, candidates) for name, context in contexts.items()}
    own = own_features(queries, history, candidates, crowd.domain)
    share_of_unvisited = (shares["present"] * (own["sightings"] == 0)).sum(axis=1)
    columns = [
        *shares.values(),
        *own.values(),
        *distances(queries, candidates, crowd.domain),
        crowd.domain.lat[candidates],
        crowd.domain.lon[candidates],
        *(values[:, None] for values in (share_of_unvisited, *query_features(queries, crowd.domain))),
    ]
    features = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)

    first_scores = np.log(FIRST_ODDS * (shares["present"] + own["recent_share"] / 2 + LEAST_SHARE), dtype=np.float32)
    first_scores[(queries.ahead == NEXT_PLACE)[:, None] & (candidates == queries.present_place[:, None])] = RULED_OUT
    return Choices(candidates, features.reshape(-1, len(columns)), first_scores.ravel())


def candidates_for(queries: Queries, history: History, crowd: Crowd) -> Ints:
    """(queries, candidates) the present place, and the best by the crowd's share plus half of the user's own."""
    size = crowd.domain.size
    present = queries.present_place
    usual = crowd.usual[present]
    of_crowd = sparse_rows(usual, crowd.shares("present", present, usual) + LEAST_PROBABILITY, size)
    of_user = csr_array((history.recency, (history.query, queries.traces.location[history.row])), of_crowd.shape)
    _, count = usual.shape
    return highest(sparse_rows(present[:, None], 1.0, size) + of_crowd + of_user / 2, count)


def own_features(queries: Queries, history: History, candidates: Ints, domain: Domain) -> dict[str, Array]:
    """(queries, candidates) what the user has done at each candidate so far."""
    traces = queries.traces
    assert traces.within is not None
    query, row = history.query, history.row
    candidate_keys = move_keys(np.arange(len(queries))[:, None], candidates, domain.size).ravel()

    def slots(locations: Ints) -> Ints:
        """For each row of the history, which of all the candidates it is at, counted from 1, or 0 for none."""
        return find_sorted(candidate_keys, move_keys(query, locations[row], domain.size)) - plugin.NOT_FOUND

    def total(slot: Ints, weights: Array | None = None) -> Array:
        return np.bincount(slot, weights, minlength=1 + candidates.size)[1:].reshape(candidates.shape)

    def share(totals: Array) -> Array:
        return np.asarray(totals / np.maximum(totals.sum(axis=1, keepdims=True), 1))

    stayed = slots(traces.location)
    ended = slots(traces.within.last_location)
    passed = slots(traces.within.location_before)
    rows_since = np.full(1 + candidates.size, HISTORY_ROWS)
    for slot in (stayed, ended, passed):
        np.minimum.at(rows_since, slot, history.rows_back)

    day = domain.clock.steps_a_day
    days_to_answer = ((traces.step[queries.last] + queries.ahead)[query] - traces.step[row]) / day
    whole_days = np.round(days_to_answer)
    is_same_time_of_day = (whole_days > 0) & (np.abs(days_to_answer - whole_days) < SAME_TIME_OF_DAY)
    has_row_before = np.diff(query, prepend=-1) == 0
    follows_present = has_row_before & (traces.within.last_location[row - 1] == queries.present_place[query])
    starts_day = ~has_row_before | (traces.step[row] // day != traces.step[row - 1] // day)
    visits = total(stayed)
    after_present = total(stayed, follows_present)
    return {
        "visits": visits,
        "share": share(visits),
        "recent_share": total(stayed, history.recency),
        "sightings": visits + total(ended) + total(passed),
        "rows_since": rows_since[1:].reshape(candidates.shape),
        "after_present": after_present,
        "after_present_share": share(after_present),
        "same_time_of_day": share(total(stayed, is_same_time_of_day)),
        "mornings": total(stayed, starts_day),
    }


def distances(queries: Queries, candidates: Ints, domain: Domain) -> list[Floats]:
    """(queries, candidates) km from where the user is, mostly was in the last step, was before, and began the trip."""
    traces = queries.traces
    trip_start = traces.location[traces.offsets[traces.trip(queries.last)]]
    places = (queries.present_place, queries.current_location, previous_place(queries), trip_start)
    points = domain.points[candidates]
    return [plugin.distance_km(points, domain.points[place, None]) for place in places]


def query_features(queries: Queries, domain: Domain) -> list[Array]:
    """(queries,) what is the same for all the candidates."""
    traces = queries.traces
    assert traces.within is not None
    last = queries.last
    trip = traces.trip(last)
    first = traces.offsets[trip]
    step = traces.step[last]
    weekday, minute = np.divmod(domain.clock.minute_of_week(step + queries.ahead), 24 * 60)
    silent_steps = np.zeros(len(last)) if queries.observed is None else queries.observed.until - (step + 1)
    rows_in_trip = last - first
    steps_in_trip = step - traces.step[first]
    steps_since_row_before = step - traces.step[np.maximum(last - 1, first)]
    ending = traces.within[last]
    present = queries.present_place
    return [
        *(queries.ahead, silent_steps, weekday, minute),
        *(traces.group[trip], rows_in_trip, steps_in_trip, steps_since_row_before),
        *(ending.arrival_percent, ending.last_percent, ending.events),
        *(domain.lat[present], domain.lon[present], present == queries.current_location),
    ]

"""`revisit`: where everybody went from the place of the last event, corrected by how often places are revisited."""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.models.base import Predictor, Run, State
from mobility_core.models.baselines.lifts import KINDS, NEW, Outcomes, fit_lifts, known_places, within_of
from mobility_core.models.baselines.suffixes import (
    SuffixTable,
    back_off,
    count_suffixes,
    tables_from_state,
    tables_to_state,
)
from mobility_core.models.prior import popularity
from mobility_core.models.ranking import query_batches
from mobility_core.models.rare_moves import move_keys, move_weights, user_of_rows
from mobility_core.section import Section
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Queries, Traces
from mobility_core.traces.within import WHOLE_STEP_PERCENT
from mobility_core.units import HOURS_PER_DAY

_SPANS = (1, 2, 4, 8)  # the fewest steps ahead in each span. A span has counts and lifts of its own
_HOURS_A_DAY_PART = 4
_SITUATIONS = (len(_SPANS), 2, 2, HOURS_PER_DAY // _HOURS_A_DAY_PART)  # the classes of each part of `_situation`

_UNSEEN_WITH_DIRECTION = 100  # transitions with which one direction outweighs all. Chosen on validation examples
_MAX_FAR_ORIGINS = 3_000_000  # of the rows, for each span but the first
_MAX_LIFT_EXAMPLES = 200_000  # enough for the thousand lifts


class Revisit(Predictor[Section]):
    """The crowd's moves from the present place give each location a probability, and its lift scales that.

    The moves are counted twice: of all who were at the place, and of those who had come from the same direction. The
    lifts are counted for each situation: how far ahead the question is, how the step ended, and the time of day.
    """

    reads_within = True
    compared_whole = True

    popularity: Floats  # (locations,)
    tables: list[SuffixTable]  # by the span and the present place, and then also by the place before it
    lifts: Floats  # (situations, KINDS)

    def fit(self, traces: Traces, run: Run) -> None:
        self.popularity = popularity(traces, self.domain)
        last, answer_rows = _training_examples(traces)
        queries = Queries(traces, last, ahead=traces.step[answer_rows] - traces.step[last])
        answers = traces.location[answer_rows]
        user = user_of_rows(traces)[last]
        self.tables = self._count_moves(queries, answers, user)

        sample = slice(None, None, 1 + len(queries) // _MAX_LIFT_EXAMPLES)
        self.lifts = self._count_lifts(queries[sample], answers[sample], user[sample])

    def _count_moves(self, queries: Queries, answers: Ints, user: Ints) -> list[SuffixTable]:
        by_place = count_suffixes(self._origin(queries), answers, user, self.domain)
        common = by_place.is_common
        keys = move_keys(by_place.row, _place_before(queries)[common], self.domain.size)
        by_direction = count_suffixes(keys, answers[common], user[common], self.domain, _UNSEEN_WITH_DIRECTION)
        return [by_place.table, by_direction.table]

    def _count_lifts(self, queries: Queries, answers: Ints, user: Ints) -> Floats:
        expected = np.empty((len(queries), KINDS))
        kind = np.empty(len(queries), np.int64)
        for batch in query_batches(len(queries), self.domain.size):
            known = known_places(queries[batch], self.domain.size)
            expected[batch], kind[batch] = Outcomes.of(self._crowd(queries[batch]), known, answers[batch])

        # A lift names no place, so a rare outcome may count, but only once for each user.
        situation = self._situation(queries)
        weight = move_weights(situation * KINDS + kind, user, self.domain.min_users, rare_times=1)
        in_each_situation = (situation == number for number in range(np.prod(_SITUATIONS)))
        lifts = [fit_lifts(expected[rows], kind[rows], weight[rows]) for rows in in_each_situation]
        return np.array(lifts, np.float32)

    def probabilities(self, queries: Queries) -> Floats:
        probabilities = self._crowd(queries)
        lifts = self.lifts[self._situation(queries)]
        over_new = lifts / lifts[:, [NEW]]  # so that only the few known places need scaling
        known = known_places(queries, self.domain.size)
        probabilities[known.query, known.location] *= over_new[known.query, known.kind]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _crowd(self, queries: Queries) -> Floats:
        """(queries, locations) the probabilities from the crowd's moves alone."""
        windows = np.column_stack([_place_before(queries), self._origin(queries)])
        return back_off(self.tables, windows, current=queries.present_place, popularity=self.popularity)

    def _origin(self, queries: Queries) -> Ints:
        """(queries,) one integer for the span and the present place."""
        return move_keys(_span(queries.ahead), queries.present_place, self.domain.size)

    def _situation(self, queries: Queries) -> Ints:
        """(queries,) the row of `lifts`."""
        ending = within_of(queries)[queries.last]
        has_moved = ending.location_before != ending.last_location
        arrived_late = ending.arrival_percent >= WHOLE_STEP_PERCENT / 2
        hour = self.domain.clock.hour(queries.traces.step[queries.last] + queries.ahead)
        parts = (_span(queries.ahead), has_moved, arrived_late, hour // _HOURS_A_DAY_PART)
        return np.asarray(np.ravel_multi_index(parts, _SITUATIONS))

    def state(self) -> State:
        return {"popularity": self.popularity, "lifts": self.lifts} | tables_to_state(self.tables)

    def restore(self, state: Mapping[str, Array]) -> None:
        self.popularity = state["popularity"]
        self.lifts = state["lifts"]
        self.tables = tables_from_state(state, count=2)


def _training_examples(traces: Traces) -> tuple[Ints, Ints]:
    """Rows, and the answer to each: for every span, the first later training row of the trip that lies in it."""
    season_steps = int(np.ptp(traces.step)) + 1
    trip_starts = np.arange(len(traces.user)) * (season_steps + _SPANS[-1])
    trip = np.repeat(np.arange(len(traces.user), dtype=np.int32), traces.lengths)
    moment = trip_starts[trip] + traces.step  # rises through all the rows

    last_rows = []
    answer_rows = []
    for span, steps in enumerate(_SPANS):
        stride = 1 if span == 0 else 1 + len(traces) // _MAX_FAR_ORIGINS
        last = np.arange(0, len(traces), stride, dtype=np.int32)
        answer = np.minimum(np.searchsorted(moment, moment[last] + steps), len(traces) - 1).astype(np.int32)
        is_in_span = _span(traces.step[answer] - traces.step[last]) == span
        is_example = is_in_span & (trip[answer] == trip[last]) & (traces.split[answer] == TRAIN)
        last_rows.append(last[is_example])
        answer_rows.append(answer[is_example])
    return np.concatenate(last_rows), np.concatenate(answer_rows)


def _span(ahead: Ints) -> Ints:
    return np.searchsorted(_SPANS, ahead, side="right") - 1


def _place_before(queries: Queries) -> Ints:
    """(queries,) where each user came from, in the last step or the one before. The present place, if from nowhere."""
    within = within_of(queries)
    last = queries.last
    previous_row = last - (queries.traces.run_length[last] > 1)
    in_last_step = within.location_before[last]
    return np.where(in_last_step != queries.present_place, in_last_step, within.last_location[previous_row])

"""`Journey`: fitting, predicting, translating, and the state that is saved."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models.base import Predictor, Run, State, Translations, Translator, rule_out
from mobility_core.models.journey.crowd import EVERYBODY, Crowd, CrowdTables, assign_folds, group_columns, join_tables
from mobility_core.models.journey.distances import Geography, Gravity
from mobility_core.models.journey.inputs import InputMaker
from mobility_core.models.journey.network import Architecture, JourneyNetwork, TrainingInputs
from mobility_core.models.journey.questions import Questions, no_source_windows, steps_to_first_target, whole_steps
from mobility_core.models.journey.settings import JourneySettings, Recipe
from mobility_core.models.journey.shares import build_tables
from mobility_core.models.journey.training_data import TrainingStrips
from mobility_core.models.networks import runtime
from mobility_core.models.networks.training import TrainingData, load_weights, train, validation, weights
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Sources, Traces

_BATCH_QUESTIONS = 2048  # the most that are answered at once
_VALIDATION_EXAMPLES = 8000  # about the most that each round is validated on
_VALIDATION_RUN = 16  # they are sampled in runs of this many neighbours, which share passes of the LSTM
# Bundles of format 1 state only their members.
_FORMAT_1 = Architecture(members=1, score_scale=0.25, knows_moments=False, hides_rare_moves=False)


class _Ranking(NamedTuple):
    """The network's answer to n questions."""

    candidates: Ints  # (n, k) locations
    probabilities: Floats  # (n, k)
    outside: Floats  # (n,) the probability of all other locations together
    last_seen_at: Ints  # (n,) the location of the last event, around which that probability is spread


class Journey(Predictor[JourneySettings], Translator[JourneySettings]):
    Settings = JourneySettings
    reads_within = True

    def fit(self, traces: Traces, run: Run) -> None:
        training = traces.where(traces.split == TRAIN)
        recipe = self.settings.recipe(len(training))
        strips = self._prepare_training(training, recipe)
        # If groups met too seldom, the network never sees a source window, and must not be shown one later.
        self._reads_source_windows = strips.translation_strips > 0
        data = TrainingData(
            count=len(strips),
            batch=strips.batch,
            validate=validation(self, traces, _validation_rows(traces)),
            examples=len(strips) * strips.width,
            per_item=strips.width,
            effort=recipe.effort,
        )
        train(self.network, data, self.settings.model_copy(update={"weight_decay": recipe.weight_decay}), run)

    def probabilities(self, queries: Queries) -> Floats:
        if not self._architecture.knows_moments:
            queries = replace(queries, observed=None)
        return self._answer(queries, _questions)

    def next_place_probabilities(self, queries: Queries) -> Floats:
        if not self._architecture.knows_moments:
            return super().next_place_probabilities(queries)
        return rule_out(self._answer(queries, _next_place_questions), queries.present_place)

    def translate(self, sources: Sources) -> Translations:
        """The likeliest candidate at each step. Each step is a question of its own, so no error is carried on."""
        shape = (len(sources), sources.horizon)
        locations = np.empty(shape, np.int32)
        probabilities = np.empty(shape, np.float32)
        for batch in batches(len(sources), max(1, _BATCH_QUESTIONS // sources.horizon)):
            ranking = self._rank(self._translation_questions(sources[batch]))
            best = ranking.probabilities.argmax(axis=1, keepdims=True)
            locations[batch] = np.take_along_axis(ranking.candidates, best, axis=1).reshape(-1, sources.horizon)
            probabilities[batch] = ranking.probabilities.max(axis=1).reshape(-1, sources.horizon)
        return Translations(locations, probabilities)

    def location_vectors(self) -> Floats:
        """The members' embeddings side by side. They are learned apart, so their mean would say nothing."""
        return np.hstack([np.asarray(member.location_embeddings) for member in self.network.members])

    def state(self) -> State:
        crowd = self._inputs.crowd
        return {
            **crowd.tables._asdict(),
            "columns": crowd.group_columns,
            "guided": np.array([self._reads_source_windows]),  # stored models have these keys, so they stay
            **{name: np.array([value]) for name, value in self._architecture._asdict().items()},
            **weights(self.network),
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        tables = CrowdTables._make(state[name] for name in CrowdTables._fields)
        stored = {name: state[name].item() for name in Architecture._fields if name in state}
        self._build(Crowd(tables, state["columns"], self.domain.size), _FORMAT_1._replace(**stored))
        self._reads_source_windows = state["guided"].item()
        load_weights(self.network, state)

    def _prepare_training(self, training: Traces, recipe: Recipe) -> TrainingStrips:
        """Count the crowd and build the network. The model keeps everybody's table, and the strips get them all."""
        fold = assign_folds(training)
        columns = group_columns(training, self.domain)
        candidates = min(self.settings.candidates, self.domain.size)
        tables = build_tables(training, fold, columns, self.domain, candidates)

        self._build(Crowd(tables[EVERYBODY], columns, self.domain.size), Architecture(recipe.members), recipe.dropout)

        crowd_by_fold = Crowd(join_tables(tables), columns, self.domain.size)
        inputs = replace(self._inputs, crowd=crowd_by_fold)
        return TrainingStrips(traces=training, fold=fold, inputs=inputs, width=self.settings.context)

    def _build(self, crowd: Crowd, architecture: Architecture, dropout: float = 0.0) -> None:
        """Make all that answers questions, with an untrained network."""
        self._architecture = architecture
        geography = Geography(self.domain)
        self._inputs = InputMaker(
            domain=self.domain,
            geography=geography,
            crowd=crowd,
            without=self.settings.without,
            knows_moments=architecture.knows_moments,
        )
        self._gravity = Gravity(geography, crowd.tables.popularity)
        with runtime.building(self.settings.seed):
            self.network = JourneyNetwork(self.domain, self.settings, architecture, dropout)
            self.network(self._example_inputs())  # Keras makes the weights at the first call
        self._network_states = runtime.compiled(self.network.states)
        self._network_probabilities = runtime.compiled(self.network.probabilities)

    def _example_inputs(self) -> TrainingInputs:
        """Inputs of the right shapes, from a trace of one row."""
        zero = np.zeros(1, np.int32)
        traces = Traces.from_rows(user=zero, trip=zero, group=np.array([NOWHERE]), step=zero, location=zero, split=zero)
        strips = TrainingStrips(traces, fold=np.array([EVERYBODY]), inputs=self._inputs, width=self.settings.context)
        inputs, _ = strips.batch(zero)
        return inputs

    def _answer(self, queries: Queries, as_questions: Callable[[Queries], Questions]) -> Floats:
        """(queries, locations) probabilities."""
        if not len(queries):
            return np.empty((0, self.domain.size), np.float32)
        if len(queries) <= _BATCH_QUESTIONS:
            return self._batch_probabilities(as_questions(queries))
        parts = [self._answer(queries[batch], as_questions) for batch in batches(len(queries), _BATCH_QUESTIONS)]
        return np.concatenate(parts)

    def _batch_probabilities(self, questions: Questions) -> Floats:
        ranking = self._rank(questions)
        probabilities = self._gravity.spread(
            ranking.outside, origin=ranking.last_seen_at, ahead=questions.capped_ahead, excluded=ranking.candidates
        )
        np.put_along_axis(probabilities, ranking.candidates, ranking.probabilities, axis=1)
        return probabilities

    def _translation_questions(self, sources: Sources) -> Questions:
        """A question for each step of each window, about a new visitor of the target group who is at its start."""
        count = len(sources)
        visitors = np.arange(count)
        starts = Traces.from_rows(
            user=visitors,
            trip=visitors,
            group=np.full(count, sources.to_group),
            step=sources.step,
            location=sources.start,
            split=np.full(count, TEST),
        )
        last = np.repeat(visitors, sources.horizon)  # each visitor has one row
        ahead = np.tile(np.arange(1, sources.horizon + 1), count)
        source_window = sources.locations[last] if self._reads_source_windows else no_source_windows(len(last))
        return replace(_questions(Queries(starts, last, ahead)), source_window=source_window)

    def _rank(self, questions: Questions) -> _Ranking:
        batch = self._inputs.gather_questions(questions)
        states = self._states(questions.traces, questions.last)
        outputs = self._network_probabilities(states, self._inputs.question_inputs(batch))
        _, k = batch.candidates.location.shape
        return _Ranking(
            candidates=batch.candidates.location,
            probabilities=outputs[:, :k],
            outside=outputs[:, k],
            last_seen_at=batch.history.last_seen_at,
        )

    def _states(self, traces: Traces, last: Ints) -> Floats:
        """(n, members, units) the LSTMs' states after the rows `last`. Rows that start alike share one pass."""
        context = self.settings.context
        first = _first_row_to_read(traces, last, context)
        strip_first, strip = np.unique(first, return_inverse=True)
        strip_last = strip_first.copy()
        np.maximum.at(strip_last, strip, last)
        rows = np.minimum(strip_first[:, None] + np.arange(context), strip_last[:, None])  # padded with the last row
        strip_states = self._network_states(self._inputs.step_inputs(traces, rows))
        states: Floats = strip_states[strip, last - first]
        return states


def _first_row_to_read(traces: Traces, last: Ints, context: int) -> Ints:
    """Where the LSTM starts for each row: at the trip's start, or between half the context and all of it back.

    The starts lie at fixed rows of the trip, so a state does not depend on what else is asked in the batch.
    """
    stride = context // 2
    trip_start = traces.offsets[traces.trip(last)]
    whole_strides = (last - trip_start) // stride
    first: Ints = trip_start + np.maximum(whole_strides - 1, 0) * stride
    return first


def _questions(queries: Queries) -> Questions:
    """Questions for a step, to a fitted model. They see everybody's table."""
    traces = queries.traces
    return Questions(
        traces=traces,
        last=queries.last,
        ahead=queries.ahead,
        group=traces.group[traces.trip(queries.last)],
        table=np.full(len(queries), EVERYBODY),
        source_window=no_source_windows(len(queries)),
        observed=queries.observed or whole_steps(traces.step[queries.last]),
        place_to_leave=np.full(len(queries), NOWHERE),
    )


def _next_place_questions(queries: Queries) -> Questions:
    questions = _questions(queries)
    ahead = steps_to_first_target(questions.last_step, questions.until)
    return replace(questions, ahead=ahead, place_to_leave=queries.present_place)


def _validation_rows(traces: Traces) -> Ints:
    """A sample of the rows whose next step is seen, and is for validation."""
    rows = traces.examples(window=1, split=VALIDATION)
    one_in = 1 + len(rows) // _VALIDATION_EXAMPLES
    run = np.arange(len(rows)) // _VALIDATION_RUN
    sample: Ints = rows[run % one_in == 0]
    return sample

"""`journey`: one network for any number of steps ahead and any pair of groups, over traces with gaps.

An LSTM reads the latest steps. With the facts of a question, its state weighs a short list of candidate locations,
each described by the crowd's counts, the user's whole past and distances. What is left goes to all other locations.
"""

from collections.abc import Mapping

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, batches
from mobility_core.models.base import Predictor, Run, State, Translations, Translator
from mobility_core.models.journey import crowd as journey_counts
from mobility_core.models.journey.crowd import Counts
from mobility_core.models.journey.features import Asked, Inputs, Question
from mobility_core.models.journey.network import JourneySettings, Network
from mobility_core.models.journey.training_data import Strips
from mobility_core.models.networks import runtime
from mobility_core.models.networks.training import TrainingData, load_weights, train, validation, weights
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Sources, Traces

_QUESTIONS = 2048  # described at once
_VALIDATION = 8000  # examples
_EFFORT = 2000  # see Lessons
_COMMITTEE, _LITTLE = 3, 100_000  # the members for fewer training rows than this, where one network is erratic


class Journey(Predictor[JourneySettings], Translator[JourneySettings]):
    Settings = JourneySettings
    reads_within = True

    def _build(self, counts: Counts, columns: Ints, members: int) -> None:
        self.inputs = Inputs(self.domain, counts, columns, self.settings.without)
        zero = np.zeros(1, np.int32)
        traces = Traces.from_rows(zero, zero, zero + NOWHERE, zero, zero, zero)
        example = Strips(traces, zero, self.inputs, self.settings.context).batch(zero)[0]
        with runtime.building(self.settings.seed):
            self.network = Network(self.domain, self.settings, Question(*example[1]).features.shape[-2], members)
            self.network(example)
        self._read = runtime.compiled(self.network.read)
        self._chances = runtime.compiled(self.network.chances)

    def fit(self, traces: Traces, run: Run) -> None:
        settings, taught = self.settings, traces.where(traces.split == TRAIN)
        fold, columns = journey_counts.folds(taught), journey_counts.group_columns(taught, self.domain)
        tables = journey_counts.count(taught, fold, columns, self.domain, min(settings.candidates, self.domain.size))
        self._build(tables[0], columns, settings.members or (_COMMITTEE if len(taught) < _LITTLE else 1))

        inputs = Inputs(self.domain, journey_counts.stack(tables), columns, settings.without)
        strips = Strips(taught, fold, inputs, settings.context)
        del tables
        self.guided = len(strips) > strips.plain  # or else groups met too seldom to learn what a source window tells
        last = traces.examples(1, VALIDATION)
        last = last[np.arange(len(last)) // 16 % (1 + len(last) // _VALIDATION) == 0]  # neighbours share LSTM passes
        validate, examples = validation(self, traces, last), len(strips) * strips.width
        lessons = TrainingData(len(strips), strips.batch, validate, examples, strips.width, _EFFORT)
        train(self.network, lessons, settings, run)

    def probabilities(self, queries: Queries) -> Floats:
        if len(queries) > _QUESTIONS:
            return np.concatenate([self.probabilities(queries[some]) for some in batches(len(queries), _QUESTIONS)])
        if not len(queries):
            return np.empty((0, self.domain.size), np.float32)
        traces, last = queries.traces, queries.last
        question = self._ask(traces, last, queries.ahead, np.full((len(last), 1), NOWHERE))
        chances = self._chances(self._states(traces, last), question)
        return self.inputs.elsewhere(question.places[:, 1], queries.ahead, question.candidates, chances)

    def translate(self, sources: Sources) -> Translations:
        """The likeliest location at each step, over all paths."""
        shape = len(sources), sources.horizon
        path, chance = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for some in batches(len(sources), max(1, _QUESTIONS // sources.horizon)):
            windows, each = sources[some], np.arange(some.stop - some.start)
            group, split = np.full(len(each), sources.to_group), np.full(len(each), TEST)
            starts = Traces.from_rows(each, each, group, windows.step, windows.locations[:, 0], split)
            last, ahead = np.repeat(each, sources.horizon), np.tile(np.arange(1, sources.horizon + 1), len(each))
            guide = windows.locations[last] if self.guided else np.full((len(last), 1), NOWHERE)
            question = self._ask(starts, last, ahead, guide)
            chances = self._chances(self._states(starts, last), question)[:, :-1]
            path[some] = question.candidates[np.arange(len(last)), chances.argmax(axis=1)].reshape(len(each), -1)
            chance[some] = chances.max(axis=1).reshape(len(each), -1)
        return Translations(path, chance)

    def _ask(self, traces: Traces, last: Ints, ahead: Ints, guide: Ints) -> Question:
        everybody = np.zeros(len(last), np.int64)
        return self.inputs.question(traces, Asked(last, ahead, traces.group[traces.trip(last)], everybody, guide))

    def _states(self, traces: Traces, last: Ints) -> Floats:
        """(n, members, units) the LSTMs after each row. They start at a fixed row of the trip, over half the context
        back, so that nearby questions share one pass, and a state does not depend on what else is asked."""
        width, start = self.settings.context, traces.offsets[traces.trip(last)]
        first = start + np.maximum((last - start) // (width // 2) - 1, 0) * (width // 2)
        firsts, strip = np.unique(first, return_inverse=True)
        ends = firsts.copy()
        np.maximum.at(ends, strip, last)
        rows = np.minimum(firsts[:, None] + np.arange(width), ends[:, None])
        states: Floats = self._read(*self.inputs.steps(traces, rows))[strip, last - first]
        return states

    def state(self) -> State:
        tables = self.inputs.counts._asdict() | {"columns": self.inputs.columns, "guided": np.array([self.guided])}
        return tables | {"members": np.array([len(self.network.members)])} | weights(self.network)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._build(Counts(*(state[name] for name in Counts._fields)), state["columns"], int(state["members"][0]))
        self.guided = bool(state["guided"][0])
        load_weights(self.network, state)

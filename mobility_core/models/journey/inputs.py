"""The arrays that the network takes, made from traces and questions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.models.journey.candidates import select_candidates
from mobility_core.models.journey.crowd import Crowd
from mobility_core.models.journey.distances import Geography
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.features.declaration import Feature, InputGroup, Subject
from mobility_core.models.journey.features.of_candidates import CANDIDATE_FEATURES
from mobility_core.models.journey.features.of_moments import MOMENT_FEATURES
from mobility_core.models.journey.features.of_questions import QUESTION_FEATURES
from mobility_core.models.journey.features.of_steps import STEP_FEATURES
from mobility_core.models.journey.features.subjects import QuestionBatch, StepBatch
from mobility_core.models.journey.history import History
from mobility_core.models.journey.questions import Questions
from mobility_core.models.journey.week import WeekTime
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces


class StepInputs(NamedTuple):
    """What the LSTM reads. A *strip* is a run of consecutive rows."""

    locations: Ints  # (strips, steps, 2) the step's own, and the one before its final stay
    features: Floats  # (strips, steps, columns of STEP_FEATURES)


class QuestionInputs(NamedTuple):
    """What the network is told of n questions, beside the LSTM's state."""

    locations: Ints  # (n, 3) the present location, that of the last event, and the one before that
    group: Ints  # (n,) an index into Domain.groups plus one, or 0 if it is unknown
    uses_state: Floats  # (n,) 1 if the question sees the LSTM's state, and else 0
    features: Floats  # (n, columns of QUESTION_FEATURES and then of MOMENT_FEATURES)
    candidates: Ints  # (n, k) locations
    is_common_move: Floats  # (n, k) 1 if enough users have gone to the candidate from here, and else 0
    candidate_features: Floats  # (n, CANDIDATE_FEATURES, k)
    prior_logits: Floats  # (n, k + 1) of the candidates, and last of all other locations together


@dataclass(frozen=True, eq=False)
class InputMaker:
    """Makes the network's inputs, with the input groups `without` left out."""

    domain: Domain
    geography: Geography
    crowd: Crowd
    without: Collection[InputGroup]
    knows_moments: bool = True  # False for a saved network that has no weights for the MOMENT_FEATURES

    def step_inputs(self, traces: Traces, strips: Ints) -> StepInputs:
        """The inputs for (strips, steps) rows."""
        batch = self.gather_steps(traces, strips.ravel())
        locations = np.stack([batch.location, batch.ending.location_before], axis=1, dtype=np.int32)
        features = self._feature_columns(STEP_FEATURES, batch)
        return StepInputs(locations.reshape(*strips.shape, -1), features.reshape(*strips.shape, -1))

    def gather_steps(self, traces: Traces, rows: Ints) -> StepBatch:
        ending = StepEndings(traces, rows, visible=self._uses("within"))
        return StepBatch(traces=traces, rows=rows, ending=ending, geography=self.geography, clock=self.domain.clock)

    def gather_questions(self, questions: Questions) -> QuestionBatch:
        """Find each question's history and candidates."""
        if not self._uses("group"):
            questions = replace(questions, group=np.full_like(questions.group, NOWHERE))
        clock = self.domain.clock
        history = History(
            questions, clock.steps_a_day, use_memory=self._uses("memory"), use_endings=self._uses("within")
        )
        candidates = select_candidates(
            questions, history, self.crowd, use_counts=self._uses("counts"), use_clock=self._uses("clock")
        )
        # One call serves both times, since converting to the wall clock has a high fixed cost.
        next_minute, answer_minute = clock.minute_of_week(np.stack([questions.last_step + 1, questions.answer_step]))
        return QuestionBatch(
            questions=questions,
            history=history,
            candidates=candidates,
            crowd=self.crowd,
            geography=self.geography,
            next_time=WeekTime(next_minute),
            answer_time=WeekTime(answer_minute),
        )

    def question_inputs(self, batch: QuestionBatch) -> QuestionInputs:
        """The inputs for what `gather_questions` found."""
        history = batch.history
        questions = batch.questions
        # In training the LSTM reads whole rows, once for all the questions of a strip, so its state would tell a
        # question what its records do not hold.
        sees_whole_rows = ~(questions.is_translation | questions.is_unfinished | history.has_short_records)
        uses_state = sees_whole_rows & self._uses("lstm")
        features = QUESTION_FEATURES + MOMENT_FEATURES if self.knows_moments else QUESTION_FEATURES
        return QuestionInputs(
            locations=np.stack([history.here, history.last_seen_at, history.came_from], axis=1, dtype=np.int32),
            group=(questions.group + 1).astype(np.int32),
            uses_state=uses_state.astype(np.float32),
            features=self._feature_columns(features, batch),
            candidates=batch.candidates.location,
            is_common_move=batch.candidates.is_common_move.astype(np.float32),
            candidate_features=self._candidate_features(batch),
            prior_logits=batch.candidates.prior_logits(self.domain.size, ruled_out=questions.place_to_leave),
        )

    def _feature_columns(self, features: Sequence[Feature[Subject]], batch: Subject) -> Floats:
        """(n, columns) the features side by side."""
        values = [feature.values(batch, self.without) for feature in features]
        blocks = [block.reshape(len(block), -1) for block in values]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def _candidate_features(self, batch: QuestionBatch) -> Floats:
        """(n, features, k). Each feature is written in place, so that only one at a time takes extra memory."""
        count, k = batch.candidates.location.shape
        values = np.empty((count, len(CANDIDATE_FEATURES), k), np.float32)
        for index, feature in enumerate(CANDIDATE_FEATURES):
            values[:, index] = feature.values(batch, self.without)
        return values

    def _uses(self, group: InputGroup) -> bool:
        return group not in self.without

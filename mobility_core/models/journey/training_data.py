"""What `journey` is trained on: strips of consecutive rows with a question at each, and strips of translations."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import NOT_FOUND, Bools, Floats, Ints
from mobility_core.models.journey.endings import StepEndings
from mobility_core.models.journey.inputs import InputMaker, QuestionInputs
from mobility_core.models.journey.network import TrainingInputs
from mobility_core.models.journey.questions import (
    MAX_AHEAD,
    Questions,
    no_source_windows,
    steps_to_first_target,
    whole_steps,
)
from mobility_core.models.journey.training_links import TrainingLinks, link_across_groups
from mobility_core.models.journey.training_moments import AHEAD_EXPONENT, draw_columns, draw_moments, draw_starts
from mobility_core.models.journey.training_weights import row_weights
from mobility_core.traces.next_places import NextPlaces
from mobility_core.traces.traces import NOWHERE, Observed, Traces

_NEXT_PLACE_SHARE = 0.2  # of the questions ask for the next place, and the others for a step
_ANY_MOMENT_SHARE = 0.35  # of the questions are asked at any moment, and the others at the end of their row's step
_ANY_MOMENT_WEIGHT = 0.5  # of the loss of those at any moment, among which a row before a gap counts several times
_SHORT_RECORDS_SHARE = 0.4  # of those at any moment have records that began less than about a week ago
_SHORT_WHOLE_STEPS_SHARE = 0.1  # and so have these of the others
_GROUP_DROPOUT = 0.05  # the share of questions whose group is hidden, which teaches the answer for an unknown group
_MAX_TRANSLATION_RATIO = 0.15  # the most strips of translations for each strip of rows
_MIN_LINKS = 200  # fewer linked windows are too few to learn from


class Answers(NamedTuple):
    row: Ints  # (n,) the row whose location is to be predicted
    weight: Floats  # (n,) of its loss


class _Circumstances(NamedTuple):
    """What the records cover when each of n questions is asked."""

    observed: Observed
    last_ending: StepEndings  # of the last row, as far as it is seen by then
    weight: Floats  # (n,) of the loss


class _TranslationExamples(NamedTuple):
    source_window: Ints  # (n, 1 + window) locations
    target_start: Ints  # (n,) the first row of the linked window, from which the question is asked
    answer_row: Ints  # (n,) one of that window's later rows


@dataclass(frozen=True, eq=False)
class TrainingStrips:
    """The numbered items of an epoch: first the strips of rows, and then the strips of translations.

    Trips lie end to end, so no strip is padded. A feature tells the LSTM where each trip begins.
    """

    traces: Traces  # the training rows
    fold: Ints  # (trips,) whose number is also that of the table which leaves the trip out
    inputs: InputMaker
    width: int  # the questions in a strip

    @cached_property
    def links(self) -> TrainingLinks:
        return link_across_groups(self.traces, self.inputs.domain)

    @cached_property
    def next_places(self) -> NextPlaces:
        return NextPlaces(self.traces)

    @cached_property
    def row_weights(self) -> Floats:
        return row_weights(self.traces, self.inputs.domain)

    @property
    def row_strips(self) -> int:
        return math.ceil(len(self.traces) / self.width)

    @property
    def translation_strips(self) -> int:
        links = len(self.links.source)
        if links < _MIN_LINKS:
            return 0
        answers = links * self.inputs.domain.window
        return min(answers // self.width, round(_MAX_TRANSLATION_RATIO * self.row_strips))

    def __len__(self) -> int:
        return self.row_strips + self.translation_strips

    def batch(self, strips: Ints) -> tuple[TrainingInputs, Floats]:
        """The network's inputs for the strips with these numbers, and the (strips, width) weight of each loss.

        The numbers seed every draw, so that a resumed run sees the same batches.
        """
        random = np.random.default_rng(strips)
        questions, answers = self._draw_questions(strips, random)
        question_inputs = self.inputs.question_inputs(self.inputs.gather_questions(questions))
        labels = _labels(question_inputs.candidates, self.traces.location[answers.row])

        shape = (len(strips), self.width)
        inputs = TrainingInputs(
            steps=self.inputs.step_inputs(self.traces, questions.last.reshape(shape)),
            questions=QuestionInputs._make(array.reshape(shape + array.shape[1:]) for array in question_inputs),
            answers=labels.reshape(shape),
        )
        return inputs, answers.weight.reshape(shape)

    def _draw_questions(self, strips: Ints, random: np.random.Generator) -> tuple[Questions, Answers]:
        """Draw a question at every row, with translations in place of those in the strips of translations."""
        traces = self.traces
        last = self._draw_rows(strips, random)
        is_translation = np.repeat(strips >= self.row_strips, self.width)
        translations = self._draw_translations(int(np.count_nonzero(is_translation)), random)
        last[is_translation] = translations.target_start
        source_window = no_source_windows(len(last), 1 + self.inputs.domain.window)
        source_window[is_translation] = translations.source_window

        asks_next_place = ~is_translation & (random.random(len(last)) < _NEXT_PLACE_SHARE)
        circumstances = self._draw_circumstances(last, asks_next_place, ~is_translation, random)
        first_target = steps_to_first_target(traces.step[last], circumstances.observed.until)

        answers = draw_answers(traces, last, first_target, random)
        next_places = self._next_place_answers(circumstances.last_ending)
        answers.row[asks_next_place] = next_places.row[asks_next_place]
        answers.weight[asks_next_place] = next_places.weight[asks_next_place]
        answers.row[is_translation] = translations.answer_row
        answers.weight[is_translation] = 1
        steps_to_answer = np.maximum(traces.step[answers.row] - traces.step[last], 1)

        trip = traces.trip(last)
        hides_group = random.random(len(last)) < _GROUP_DROPOUT
        questions = Questions(
            traces=traces,
            last=last,
            ahead=np.where(asks_next_place, first_target, steps_to_answer),
            group=np.where(hides_group, NOWHERE, traces.group[trip]),
            table=self.fold[trip],
            source_window=source_window,
            observed=circumstances.observed,
            place_to_leave=np.where(asks_next_place, circumstances.last_ending.last_location, NOWHERE),
            reads_early_views=True,
        )
        weight = answers.weight * circumstances.weight * self.row_weights[last]
        return questions, Answers(row=answers.row, weight=weight)

    def _draw_circumstances(
        self, last: Ints, asks_next_place: Bools, may_vary: Bools, random: np.random.Generator
    ) -> _Circumstances:
        """Start from the papers' question, and move the end and the start of the records for some that `may_vary`."""
        steps_a_day = self.inputs.domain.clock.steps_a_day
        last_step = self.traces.step[last]
        since, until = whole_steps(last_step)
        weight = np.ones(len(last), np.float32)

        at_any_moment = may_vary & (random.random(len(last)) < _ANY_MOMENT_SHARE)
        moments = draw_moments(self.traces, last[at_any_moment], asks_next_place[at_any_moment], steps_a_day, random)
        until[at_any_moment] = moments.until
        weight[at_any_moment] = _ANY_MOMENT_WEIGHT * moments.weight
        last_ending = StepEndings(self.traces, last, cut_short=np.flatnonzero(until < last_step + 1))

        short_share = np.where(at_any_moment, _SHORT_RECORDS_SHARE, _SHORT_WHOLE_STEPS_SHARE)
        is_short = may_vary & (random.random(len(last)) < short_share)
        since[is_short] = draw_starts(last_ending.last_event_time[is_short], until[is_short], steps_a_day, random)
        return _Circumstances(observed=Observed(since, until), last_ending=last_ending, weight=weight)

    def _next_place_answers(self, seen: StepEndings) -> Answers:
        """The next place after each row. The rest of an unfinished step counts if it takes the step somewhere new."""
        final_location = self.traces.location[seen.rows]
        moves_within_step = (final_location != seen.location) & (final_location != seen.last_location)
        row = np.where(moves_within_step, seen.rows, self.next_places.rows_after(seen.rows, seen.last_location))
        has_answer = row != NOT_FOUND
        return Answers(row=np.where(has_answer, row, seen.rows), weight=has_answer.astype(np.float32))

    def _draw_rows(self, strips: Ints, random: np.random.Generator) -> Ints:
        """(strips * width,) rows. Each strip is shifted at random, so that epochs cut the trips at different rows."""
        first_rows = strips.astype(np.int64) * self.width + random.integers(self.width, size=len(strips))
        rows = first_rows[:, None] + np.arange(self.width)
        return rows.ravel() % len(self.traces)

    def _draw_translations(self, count: int, random: np.random.Generator) -> _TranslationExamples:
        window = self.inputs.domain.window
        drawn = random.choice(len(self.links.source), count)
        target_start = self.links.target[drawn]
        return _TranslationExamples(
            source_window=self.traces.windows(self.links.source[drawn] + window, 1 + window),
            target_start=target_start,
            answer_row=target_start + random.integers(1, window + 1, count),
        )


def draw_answers(traces: Traces, last: Ints, first_target: Ints, random: np.random.Generator) -> Answers:
    """For each row, one of its trip's next MAX_AHEAD rows from `first_target` steps on, and more likely an early one.

    The weight undoes the draw, so that an answer counts by its steps after the moment alone. Otherwise a user who
    falls silent, and so has few rows to draw from, would count more than one who is seen all along. A trip's last row
    has nothing to draw from, and gets the weight zero.
    """
    trip_end = traces.offsets[traces.trip(last) + 1] - 1
    later_rows = last[:, None] + np.arange(1, MAX_AHEAD + 1)  # (n, MAX_AHEAD)
    moment_step = traces.step[last] + first_target - 1
    horizon = traces.step.take(later_rows, mode="clip") - moment_step[:, None]
    is_target = (later_rows <= trip_end[:, None]) & (horizon >= 1)
    importance = np.where(is_target, np.maximum(horizon, 1).astype(np.float32) ** AHEAD_EXPONENT, 0)
    drawn = draw_columns(importance, random)
    return Answers(row=np.minimum(last + 1 + drawn.column, trip_end), weight=drawn.total)


def _labels(candidates: Ints, answer: Ints) -> Ints:
    """(n,) the index of each answer among its k candidates, or k if it is none of them."""
    _, k = candidates.shape
    is_answer = candidates == answer[:, None]
    labels: Ints = np.where(is_answer.any(axis=1), is_answer.argmax(axis=1), k)
    return labels.astype(np.int32)

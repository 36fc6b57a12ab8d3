"""What `journey` is trained on: strips of consecutive rows with a question at each, and strips of translations."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.models.journey.inputs import InputMaker, QuestionInputs
from mobility_core.models.journey.network import TrainingInputs
from mobility_core.models.journey.questions import MAX_AHEAD, Questions, no_source_windows
from mobility_core.models.journey.training_links import TrainingLinks, link_across_groups
from mobility_core.traces.traces import NOWHERE, Traces

_AHEAD_EXPONENT = -1.75  # an answer counts in proportion to its steps ahead to this power
_GROUP_DROPOUT = 0.05  # the share of questions whose group is hidden, which teaches the answer for an unknown group
_MAX_TRANSLATION_RATIO = 0.15  # the most strips of translations for each strip of rows
_MIN_LINKS = 200  # fewer linked windows are too few to learn from


class Answers(NamedTuple):
    row: Ints  # (n,) the row whose location is to be predicted
    weight: Floats  # (n,) of its loss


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
        """Draw a question at every row, and then put translations in place of those in the strips of translations."""
        traces = self.traces
        last = self._draw_rows(strips, random)
        answers = draw_answers(traces, last, random)
        source_window = no_source_windows(len(last), 1 + self.inputs.domain.window)

        translations = np.flatnonzero(np.repeat(strips >= self.row_strips, self.width))
        examples = self._draw_translations(len(translations), random)
        source_window[translations] = examples.source_window
        last[translations] = examples.target_start
        answers.row[translations] = examples.answer_row
        answers.weight[translations] = 1

        trip = traces.trip(last)
        hides_group = random.random(len(last)) < _GROUP_DROPOUT
        questions = Questions(
            traces=traces,
            last=last,
            ahead=np.maximum(traces.step[answers.row] - traces.step[last], 1),
            group=np.where(hides_group, NOWHERE, traces.group[trip]),
            table=self.fold[trip],
            source_window=source_window,
        )
        return questions, answers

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


def draw_answers(traces: Traces, last: Ints, random: np.random.Generator) -> Answers:
    """For each row, one of the next MAX_AHEAD rows of its trip, and more likely an early one.

    The weight undoes the draw, so that a pair of rows counts by its steps ahead alone. Otherwise a user who falls
    silent, and so has few rows to draw from, would count more than one who is seen all along. A trip's last row has
    nothing to draw from, and gets the weight zero.
    """
    trip_end = traces.offsets[traces.trip(last) + 1] - 1
    later_rows = last[:, None] + np.arange(1, MAX_AHEAD + 1)  # (n, MAX_AHEAD)
    in_trip = later_rows <= trip_end[:, None]
    ahead = traces.step.take(later_rows, mode="clip") - traces.step[last, None]
    importance = np.where(in_trip, np.maximum(ahead, 1).astype(np.float32) ** _AHEAD_EXPONENT, 0)

    cumulative = np.cumsum(importance, axis=1)
    total = cumulative[:, -1]
    threshold = random.random(len(last)) * total
    rows_skipped = np.count_nonzero(cumulative < threshold[:, None], axis=1)
    return Answers(row=np.minimum(last + 1 + rows_skipped, trip_end), weight=total)


def _labels(candidates: Ints, answer: Ints) -> Ints:
    """(n,) the index of each answer among its k candidates, or k if it is none of them."""
    _, k = candidates.shape
    is_answer = candidates == answer[:, None]
    labels: Ints = np.where(is_answer.any(axis=1), is_answer.argmax(axis=1), k)
    return labels.astype(np.int32)

"""The features of the moment at which a question is asked. Each is (n,). They follow the question's other features."""

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.models.journey.features.declaration import Feature
from mobility_core.models.journey.features.scaling import linear_share, log_count, log_duration
from mobility_core.models.journey.features.subjects import QuestionBatch
from mobility_core.traces.within import WHOLE_STEP_PERCENT


def _time_since_last_event(batch: QuestionBatch) -> Floats:
    since_step_began = batch.questions.until - batch.questions.last_step
    return batch.ending.measure(
        lambda within: log_duration(since_step_began - within.last_percent / WHOLE_STEP_PERCENT)
    )


def _shortness_of_records(batch: QuestionBatch) -> Floats:
    long_span = batch.history.long_span
    span = np.clip(batch.questions.span, 1, long_span)
    return linear_share(1 - np.log(span) / np.log(long_span))


MOMENT_FEATURES: tuple[Feature[QuestionBatch], ...] = (
    Feature(
        "asks_next_place",
        (),
        "Whether the next place is asked for, and not a step",
        lambda batch: batch.questions.asks_next_place,
    ),
    Feature(
        "is_unfinished",
        (),
        "Whether the records end within the last row's step",
        lambda batch: batch.questions.is_unfinished,
    ),
    Feature(
        "unseen_share",
        (),
        "The share of that step that is still to come",
        lambda batch: linear_share(np.clip(-batch.questions.silence, 0, 1)),
    ),
    Feature(
        "silence",
        (),
        "The time from the end of that step to the end of the records",
        lambda batch: log_count(np.maximum(batch.questions.silence, 0)),
    ),
    Feature(
        "time_since_last_event",
        ("within",),
        "The time from the last event to the end of the records",
        _time_since_last_event,
    ),
    Feature(
        "time_to_answer",
        (),
        "The time from the end of the records to the start of the answer's step",
        lambda batch: log_count(batch.questions.time_to_answer),
    ),
    Feature(
        "shortness_of_records",
        (),
        "How far the time that the records cover falls short of a week",
        _shortness_of_records,
    ),
)

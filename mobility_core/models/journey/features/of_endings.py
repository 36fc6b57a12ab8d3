"""The features of how a step ended. Each row that the LSTM reads has them, and so has a question's last row."""

import numpy as np

from mobility_core.models.journey.features.declaration import Feature
from mobility_core.models.journey.features.scaling import log_count, standard_percent
from mobility_core.models.journey.features.subjects import QuestionBatch, StepBatch

ENDING_FEATURES: tuple[Feature[StepBatch | QuestionBatch], ...] = (
    Feature(
        "arrival_time",
        ("within",),
        "When in the step the user reached the location of its last event",
        lambda batch: batch.ending.measure(lambda within: standard_percent(within.arrival_percent)),
    ),
    Feature(
        "last_event_time",
        ("within",),
        "When in the step its last event was",
        lambda batch: batch.ending.measure(lambda within: standard_percent(within.last_percent)),
    ),
    Feature(
        "final_stay_length",
        ("within",),
        "The time from that arrival to the last event",
        lambda batch: batch.ending.measure(lambda within: log_count(within.last_percent - within.arrival_percent)),
    ),
    Feature(
        "events",
        ("within",),
        "The number of events in the step",
        lambda batch: batch.ending.measure(lambda within: np.log1p(within.events)),
    ),
)

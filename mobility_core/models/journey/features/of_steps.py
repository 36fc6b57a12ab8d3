"""The features of each row that the LSTM reads. Each is (n,), or (n, columns) for the clock."""

from mobility_core.models.journey.features.declaration import Feature
from mobility_core.models.journey.features.of_endings import ENDING_FEATURES
from mobility_core.models.journey.features.scaling import daily_waves, log_count
from mobility_core.models.journey.features.subjects import StepBatch

STEP_FEATURES: tuple[Feature[StepBatch], ...] = (
    Feature(
        "starts_trip",
        (),
        "Whether the row is the first of its trip",
        lambda batch: batch.starts_trip,
    ),
    Feature(
        "follows_gap",
        (),
        "Whether the user was not seen in the step before",
        lambda batch: batch.steps_since_previous > 1,
    ),
    Feature(
        "steps_since_previous",
        (),
        "The steps since the row before",
        lambda batch: log_count(batch.steps_since_previous),
    ),
    Feature(
        "moved",
        (),
        "Whether the row before was at another location",
        lambda batch: batch.location != batch.previous_location,
    ),
    *ENDING_FEATURES,
    Feature(
        "distance_to_previous",
        ("distance",),
        "The distance to the location of the row before",
        lambda batch: batch.distance_to(batch.previous_location),
    ),
    Feature(
        "distance_to_location_before",
        ("distance", "within"),
        "The distance to where the user was before the step's final stay",
        lambda batch: batch.distance_to(batch.ending.location_before),
    ),
    Feature(
        "distance_to_last_event",
        ("distance", "within"),
        "The distance to the step's last event",
        lambda batch: batch.distance_to(batch.ending.last_location),
    ),
    Feature(
        "time_of_day",
        ("clock",),
        "The step's time of day, as waves of one and two cycles a day",
        lambda batch: daily_waves(batch.time, harmonics=2),
    ),
)

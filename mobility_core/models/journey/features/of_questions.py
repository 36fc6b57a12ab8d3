"""The features of a question as a whole. Each is (n,), or (n, columns) for the clock."""

from mobility_core.arrays import Floats
from mobility_core.models.journey.features.declaration import Feature
from mobility_core.models.journey.features.of_endings import ENDING_FEATURES
from mobility_core.models.journey.features.scaling import (
    daily_waves,
    linear_share,
    log_count,
    log_popularity,
    log_positive,
    one_hot_weekday,
)
from mobility_core.models.journey.features.subjects import QuestionBatch
from mobility_core.units import HOURS_PER_DAY

_STAYING_CHANGE_FACTOR = 4  # an hour's share of stays differs little from the whole day's


def _lift_here_now(batch: QuestionBatch) -> Floats:
    hour_before_next_step = (batch.next_time.hour - 1) % HOURS_PER_DAY
    return batch.tables.hour_lift[batch.here_in_tables, hour_before_next_step]


def _staying_change(batch: QuestionBatch) -> Floats:
    in_next_hour = batch.tables.hour_staying[batch.here_in_tables, batch.next_time.hour]
    in_all_hours = batch.tables.staying[batch.here_in_tables]
    return _STAYING_CHANGE_FACTOR * (in_next_hour - in_all_hours)


QUESTION_FEATURES: tuple[Feature[QuestionBatch], ...] = (
    # How much evidence stands behind the candidates' shares
    Feature(
        "total_after_here",
        ("memory",),
        "The user's rows that came right after one at the present location",
        lambda batch: log_count(batch.candidates.own_total.after_here),
    ),
    Feature(
        "total_very_recent",
        ("memory",),
        "The weight of the user's last few rows",
        lambda batch: log_count(batch.candidates.own_total.very_recent),
    ),
    Feature(
        "total_today",
        ("memory", "clock"),
        "The weight of the user's rows in the hours before the answer",
        lambda batch: log_count(batch.candidates.own_total.today),
    ),
    Feature(
        "total_same_daypart",
        ("memory", "clock"),
        "The weight of the last week's rows within some hours of the answer's time of day",
        lambda batch: log_count(batch.candidates.own_total.same_daypart),
    ),
    Feature(
        "total_same_hour_yesterday",
        ("memory", "clock"),
        "The weight of the rows a day before the answer",
        lambda batch: log_count(batch.candidates.own_total.same_hour_yesterday),
    ),
    Feature(
        "total_recent_after_here",
        ("memory",),
        "The weight of the recent rows right after one at the present location",
        lambda batch: log_count(batch.candidates.own_total.recent_after_here),
    ),
    Feature(
        "total_overnight",
        ("memory",),
        "The user's rows just before or after a night",
        lambda batch: log_count(batch.candidates.own_total.overnight),
    ),
    Feature(
        "total_passed_through",
        ("memory", "within"),
        "The times that the user was seen at another location than the step's own",
        lambda batch: log_count(batch.candidates.own_total.passed_through),
    ),
    Feature(
        "outside_share",
        ("counts",),
        "The crowd's share of next steps that are at none of the candidates",
        lambda batch: log_positive(batch.candidates.outside_share),
    ),
    # Distances from the present location
    Feature(
        "distance_to_previous_stay",
        ("distance", "memory"),
        "The distance to the location before the present stay",
        lambda batch: batch.distance_here_to(batch.history.previous_stay),
    ),
    Feature(
        "distance_to_last_evening",
        ("distance", "memory"),
        "The distance to the last location before the latest night",
        lambda batch: batch.distance_here_to(batch.history.last_evening),
    ),
    Feature(
        "distance_to_this_morning",
        ("distance", "memory"),
        "The distance to the first location after the latest night",
        lambda batch: batch.distance_here_to(batch.history.this_morning),
    ),
    Feature(
        "distance_to_trip_start",
        ("distance", "memory"),
        "The distance to the trip's first location",
        lambda batch: batch.distance_here_to(batch.history.trip_start),
    ),
    Feature(
        "distance_to_source_or_came_from",
        ("distance", "memory", "within"),
        "The distance to where the user came from, or in a translation where the source window is then",
        lambda batch: batch.distance_here_to(batch.source_or_came_from),
    ),
    Feature(
        "distance_to_last_seen_at",
        ("distance", "within"),
        "The distance to the location of the last event",
        lambda batch: batch.distance_here_to(batch.history.last_seen_at),
    ),
    # Lengths and durations
    Feature(
        "steps_ahead",
        (),
        "The steps between the last row and the answer",
        lambda batch: log_count(batch.questions.capped_ahead - 1),
    ),
    Feature(
        "source_radius",
        (),
        "The radius of gyration of the source window",
        lambda batch: log_count(batch.source_radius),
    ),
    Feature(
        "rows_in_history",
        ("memory",),
        "The rows of the history before the last one",
        lambda batch: log_count(batch.history.rows_since(batch.history.first_row)),
    ),
    Feature(
        "rows_in_trip",
        ("memory",),
        "Those of them in the present trip",
        lambda batch: log_count(batch.history.rows_since(batch.history.trip_start_row)),
    ),
    Feature(
        "rows_in_stay",
        ("memory",),
        "Those of them in the present stay",
        lambda batch: log_count(batch.history.rows_since(batch.history.stay_start_row)),
    ),
    Feature(
        "rows_in_day",
        ("memory",),
        "Those of them since the latest night",
        lambda batch: log_count(batch.history.rows_since(batch.history.day_start_row)),
    ),
    Feature(
        "steps_since_trip_start",
        ("memory",),
        "The steps since the trip began",
        lambda batch: log_count(batch.history.steps_since(batch.history.trip_start_row)),
    ),
    Feature(
        "steps_since_stay_start",
        ("memory",),
        "The steps since the present stay began",
        lambda batch: log_count(batch.history.steps_since(batch.history.stay_start_row)),
    ),
    Feature(
        "steps_since_previous_stay",
        ("memory",),
        "The steps since the user was last seen elsewhere",
        lambda batch: log_count(batch.history.steps_since(batch.history.previous_stay_row)),
    ),
    Feature(
        "steps_since_day_start",
        ("memory",),
        "The steps since the first row after the latest night",
        lambda batch: log_count(batch.history.steps_since(batch.history.day_start_row)),
    ),
    Feature(
        "steps_since_gap",
        ("memory",),
        "The steps since the latest gap",
        lambda batch: log_count(batch.history.steps_since_gap),
    ),
    # The kind of question, and of user
    Feature(
        "inverse_steps_ahead",
        (),
        "One over the steps ahead",
        lambda batch: 1 / batch.questions.capped_ahead,
    ),
    Feature(
        "is_translation",
        (),
        "Whether there is a source window",
        lambda batch: batch.questions.is_translation,
    ),
    Feature(
        "source_stands_still",
        (),
        "Whether there is a source window that never moves",
        lambda batch: batch.questions.is_translation & (batch.source_radius == 0),
    ),
    Feature(
        "move_rate",
        ("memory",),
        "The share of the user's rows that are moves",
        lambda batch: linear_share(batch.history.move_rate) - 1,
    ),
    *ENDING_FEATURES,
    Feature(
        "night_before_answer",
        ("clock",),
        "Whether a night lies between the last row and the answer",
        lambda batch: batch.night_before_answer,
    ),
    # The crowd at the present location
    Feature(
        "popularity_here",
        ("counts",),
        "The present location's share of all steps",
        lambda batch: log_popularity(batch.tables.popularity[batch.here_in_tables]),
    ),
    Feature(
        "staying_here",
        ("counts",),
        "The share of the crowd that stays there for the next step",
        lambda batch: linear_share(batch.tables.staying[batch.here_in_tables]),
    ),
    Feature(
        "hour_lift_here_now",
        ("counts", "clock"),
        "Its lift in the hour before the next step",
        _lift_here_now,
    ),
    Feature(
        "hour_lift_here_at_answer",
        ("counts", "clock"),
        "Its lift in the hour of the answer",
        lambda batch: batch.tables.hour_lift[batch.here_in_tables, batch.answer_time.hour],
    ),
    Feature(
        "staying_change_here",
        ("counts", "clock"),
        "How much more of the crowd stays there in the next step's hour than in all hours",
        _staying_change,
    ),
    # The time of the answer
    Feature(
        "answer_time_of_day",
        ("clock",),
        "The answer's time of day, as waves of one to four cycles a day",
        lambda batch: daily_waves(batch.answer_time, harmonics=4),
    ),
    Feature(
        "answer_weekday",
        ("clock",),
        "The answer's weekday, as seven flags",
        lambda batch: one_hot_weekday(batch.answer_time),
    ),
)

"""The features of each candidate. Each is (n, k)."""

from collections.abc import Callable

from mobility_core.arrays import Floats
from mobility_core.models.journey.features.declaration import Feature
from mobility_core.models.journey.features.scaling import (
    linear_share,
    log_count,
    log_popularity,
    log_positive,
    log_share,
)
from mobility_core.models.journey.features.subjects import QuestionBatch
from mobility_core.models.journey.visits import VisitCounts

_PSEUDO_VISITS = 0.5  # added to the user's total, so that a share of very few visits stays small


def _own_share(batch: QuestionBatch, kind: Callable[[VisitCounts], Floats]) -> Floats:
    """Each candidate's scaled share of one kind of the user's own visits."""
    at_candidate = kind(batch.candidates.own)
    anywhere = kind(batch.candidates.own_total)
    return log_share(at_candidate / (anywhere[:, None] + _PSEUDO_VISITS))


CANDIDATE_FEATURES: tuple[Feature[QuestionBatch], ...] = (
    # The candidate's share of what the crowd does
    Feature(
        "crowd_next_step",
        ("counts",),
        "Its share of the crowd's next steps from the present location",
        lambda batch: log_share(batch.candidates.crowd.next_step),
    ),
    Feature(
        "crowd_onward",
        ("counts", "within"),
        "Its share of the next steps after one whose last event was where the user's was",
        lambda batch: log_share(batch.candidates.crowd.onward),
    ),
    Feature(
        "crowd_ahead",
        ("counts",),
        "Its share of the steps 2 to 3 ahead, or for a later answer of those 4 to 12 ahead",
        lambda batch: log_share(batch.candidates.crowd.ahead),
    ),
    Feature(
        "crowd_later",
        ("counts",),
        "Its share of the locations seen soon before or after the present one",
        lambda batch: log_share(batch.candidates.crowd.later),
    ),
    Feature(
        "crowd_turn",
        ("counts", "memory", "within"),
        "Its share of the moves that follow the user's last move",
        lambda batch: log_share(batch.candidates.crowd.turn),
    ),
    Feature(
        "crowd_group_turn",
        ("counts", "group", "within"),
        "Its share of the moves that the user's group makes from the last event's location",
        lambda batch: log_share(batch.candidates.crowd.group_turn),
    ),
    Feature(
        "source_share",
        (),
        "Its share of the source window",
        lambda batch: log_share(batch.candidates.source_share),
    ),
    # Its share of what the user has done
    Feature(
        "own_visits",
        ("memory",),
        "Its share of the user's rows",
        lambda batch: _own_share(batch, lambda own: own.visits),
    ),
    Feature(
        "own_recent",
        ("memory",),
        "Its share of about the last 24 rows",
        lambda batch: _own_share(batch, lambda own: own.recent),
    ),
    Feature(
        "own_same_hour",
        ("memory", "clock"),
        "Its share of the rows at the answer's time of day, on earlier days",
        lambda batch: _own_share(batch, lambda own: own.same_hour),
    ),
    Feature(
        "own_recent_overnight",
        ("memory",),
        "Its share of the recent rows just before or after a night",
        lambda batch: _own_share(batch, lambda own: own.recent_overnight),
    ),
    Feature(
        "own_after_here",
        ("memory",),
        "Its share of the rows right after one at the present location",
        lambda batch: _own_share(batch, lambda own: own.after_here),
    ),
    Feature(
        "own_very_recent",
        ("memory",),
        "Its share of about the last 3 rows",
        lambda batch: _own_share(batch, lambda own: own.very_recent),
    ),
    Feature(
        "own_today",
        ("memory", "clock"),
        "Its share of the rows in the hours before the answer",
        lambda batch: _own_share(batch, lambda own: own.today),
    ),
    Feature(
        "own_same_daypart",
        ("memory", "clock"),
        "Its share of the last week's rows within some hours of the answer's time of day",
        lambda batch: _own_share(batch, lambda own: own.same_daypart),
    ),
    Feature(
        "own_same_hour_yesterday",
        ("memory", "clock"),
        "Its share of the rows a day before the answer",
        lambda batch: _own_share(batch, lambda own: own.same_hour_yesterday),
    ),
    Feature(
        "own_recent_after_here",
        ("memory",),
        "Its share of the recent rows right after one at the present location",
        lambda batch: _own_share(batch, lambda own: own.recent_after_here),
    ),
    Feature(
        "own_overnight",
        ("memory",),
        "Its share of all rows just before or after a night",
        lambda batch: _own_share(batch, lambda own: own.overnight),
    ),
    Feature(
        "own_passed_through",
        ("memory", "within"),
        "Its share of the locations that the user only passed through within a step",
        lambda batch: _own_share(batch, lambda own: own.passed_through),
    ),
    # The main evidence again, on other scales
    Feature(
        "crowd_next_step_linear",
        ("counts",),
        "`crowd_next_step` with no logarithm",
        lambda batch: linear_share(batch.candidates.crowd.next_step),
    ),
    Feature(
        "crowd_onward_linear",
        ("counts", "within"),
        "`crowd_onward` with no logarithm",
        lambda batch: linear_share(batch.candidates.crowd.onward),
    ),
    Feature(
        "prior_score",
        (),
        "Its prior score, from the inputs that are not left out",
        lambda batch: log_positive(batch.candidates.prior_score) + 1,
    ),
    Feature(
        "visited",
        ("memory",),
        "Whether the user has a row there",
        lambda batch: batch.candidates.own.visits > 0,
    ),
    Feature(
        "visited_or_passed",
        ("memory", "within"),
        "Whether the user has a row there or has passed through",
        lambda batch: batch.candidates.own.visits + batch.candidates.own.passed_through > 0,
    ),
    Feature(
        "visit_count",
        ("memory",),
        "The number of the user's rows there",
        lambda batch: log_count(batch.candidates.own.visits),
    ),
    # Whether it is one of the locations that stand out in the history
    Feature(
        "is_here",
        (),
        "Whether it is the present location",
        lambda batch: batch.candidate_is(batch.history.here),
    ),
    Feature(
        "is_previous_stay",
        ("memory",),
        "Whether it is the location before the present stay",
        lambda batch: batch.candidate_is(batch.history.previous_stay),
    ),
    Feature(
        "is_last_evening",
        ("memory",),
        "Whether it is the last location before the latest night",
        lambda batch: batch.candidate_is(batch.history.last_evening),
    ),
    Feature(
        "is_this_morning",
        ("memory",),
        "Whether it is the first location after the latest night",
        lambda batch: batch.candidate_is(batch.history.this_morning),
    ),
    Feature(
        "is_trip_start",
        ("memory",),
        "Whether it is the trip's first location",
        lambda batch: batch.candidate_is(batch.history.trip_start),
    ),
    Feature(
        "is_source_or_came_from",
        ("memory", "within"),
        "Whether it is where the user came from, or in a translation where the source window is then",
        lambda batch: batch.candidate_is(batch.source_or_came_from),
    ),
    Feature(
        "is_last_seen_at",
        ("within",),
        "Whether it is the location of the last event",
        lambda batch: batch.candidate_is(batch.history.last_seen_at),
    ),
    # And how far it is from each
    Feature(
        "distance_to_here",
        ("distance",),
        "Its distance to the present location",
        lambda batch: batch.candidate_distance_to(batch.history.here),
    ),
    Feature(
        "distance_to_previous_stay",
        ("distance", "memory"),
        "Its distance to the location before the present stay",
        lambda batch: batch.candidate_distance_to(batch.history.previous_stay),
    ),
    Feature(
        "distance_to_last_evening",
        ("distance", "memory"),
        "Its distance to the last location before the latest night",
        lambda batch: batch.candidate_distance_to(batch.history.last_evening),
    ),
    Feature(
        "distance_to_this_morning",
        ("distance", "memory"),
        "Its distance to the first location after the latest night",
        lambda batch: batch.candidate_distance_to(batch.history.this_morning),
    ),
    Feature(
        "distance_to_trip_start",
        ("distance", "memory"),
        "Its distance to the trip's first location",
        lambda batch: batch.candidate_distance_to(batch.history.trip_start),
    ),
    Feature(
        "distance_to_source_or_came_from",
        ("distance", "memory", "within"),
        "Its distance to where the user came from, or in a translation where the source window is then",
        lambda batch: batch.candidate_distance_to(batch.source_or_came_from),
    ),
    Feature(
        "distance_to_last_seen_at",
        ("distance", "within"),
        "Its distance to the location of the last event",
        lambda batch: batch.candidate_distance_to(batch.history.last_seen_at),
    ),
    # The crowd at the candidate
    Feature(
        "popularity",
        ("counts",),
        "Its share of all steps",
        lambda batch: log_popularity(batch.at_candidates(batch.tables.popularity)),
    ),
    Feature(
        "staying",
        ("counts",),
        "The share of the crowd that stays there for the next step",
        lambda batch: linear_share(batch.at_candidates(batch.tables.staying)),
    ),
    Feature(
        "group_lift",
        ("counts", "group"),
        "Its lift in the user's group",
        lambda batch: batch.candidate_lift(batch.tables.group_lift, batch.group_column),
    ),
    Feature(
        "hour_lift",
        ("counts", "clock"),
        "Its lift in the hour of the answer",
        lambda batch: batch.candidate_lift(batch.tables.hour_lift, batch.answer_time.hour),
    ),
    Feature(
        "weekday_lift",
        ("counts", "clock"),
        "Its lift on the weekday of the answer",
        lambda batch: batch.candidate_lift(batch.tables.day_lift, batch.answer_time.weekday),
    ),
)

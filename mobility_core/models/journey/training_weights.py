"""How much the questions at each row count in training, so that the network learns no one user's habit."""

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.models.journey.counting import rows_followed_in_trip, trip_of_each_row
from mobility_core.models.rare_moves import move_keys, move_weights
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import Traces

_PARTS = 8  # the locations are weighed in this many parts, to save memory


def row_weights(traces: Traces, domain: Domain) -> Floats:
    """(rows,) from 0 to 1, by the rule of `rare_moves`, for both the row's location and the move that follows it.

    A user's repeats of a rare move still count once in all. Without them, the network would take it that everybody
    does what the crowd does, and would state too high a probability for that.
    """
    trip = trip_of_each_row(traces)
    has_move = rows_followed_in_trip(trip, lag=1)
    part_of_move = traces.location[has_move] % _PARTS
    weights = np.ones(len(traces), np.float32)
    for part in range(_PARTS):
        rows = has_move[part_of_move == part]
        user = traces.user[trip[rows]]
        origin = traces.location[rows]
        move = move_keys(origin, traces.location[rows + 1], domain.size)
        by_origin = move_weights(origin, user, domain.min_users, rare_times=1)
        by_move = move_weights(move, user, domain.min_users, rare_times=1)
        weights[rows] = np.minimum(by_origin, by_move)
    return weights

"""What a model falls back on where it has learned nothing."""

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.models.rare_moves import count_moves, user_of_rows
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Traces


def visit_shares(visited: Ints, user: Ints, domain: Domain) -> Floats:
    """(locations,) each location's share of the (n,) visits, which are counted as `rare_moves` counts moves.

    Each location counts one more visit, so that no share is zero.
    """
    counted = count_moves(visited, user, domain.min_users)
    visits = np.ones(domain.size)
    visits[counted.keys] += counted.counts
    shares: Floats = visits / visits.sum()
    return shares


def popularity(traces: Traces, domain: Domain) -> Floats:
    """(locations,) each location's share of the training steps, in float32 and never zero."""
    is_training = traces.split == TRAIN
    shares = visit_shares(traces.location[is_training], user_of_rows(traces)[is_training], domain)
    return shares.astype(np.float32)


def stay_or_popular(current: Ints, shares: Floats, weight: Floats) -> Floats:
    """(n, locations) each (n,) weight spread out: half on the current location, and half by the popularity `shares`."""
    half = (weight / 2).astype(np.float32)
    probabilities: Floats = half[:, None] * shares
    probabilities[np.arange(len(current)), current] += half
    return probabilities

"""Where everybody went from each origin, as shares."""

from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.models.rare_moves import count_moves, move_keys
from mobility_core.traces.domain import Domain


class Transitions(NamedTuple):
    """A sparse table with a row for each origin. A row's shares and its rest add up to one."""

    offsets: Ints  # (origins + 1,) the origin r has the entries offsets[r]:offsets[r + 1]
    successor: Ints  # (entries,) a location that followed the origin
    share: Floats  # (entries,) how often it did, divided by one more than the origin's transitions
    rest: Floats  # (origins,) the share of that one more transition, and of the rare ones


def count_transitions(origin: Ints, destination: Ints, user: Ints, origins: int, domain: Domain) -> Transitions:
    """The table of (n,) transitions, whose origins are numbered from 0 to `origins` - 1.

    The rare transitions from an origin are counted together, as one move to somewhere else. They add to its rest, so
    that leaving them out does not make the others look surer than they are.
    """
    keys = move_keys(origin, destination, domain.size)
    common = count_moves(keys, user, domain.min_users)
    row, successor = np.divmod(common.keys, domain.size)

    rest = np.ones(origins)
    if domain.min_users > 1:
        is_rare = ~np.isin(keys, common.keys)
        rare = count_moves(origin[is_rare], user[is_rare], domain.min_users)
        rest[rare.keys] += rare.counts

    share_of_one = 1 / (np.bincount(row, weights=common.counts, minlength=origins) + rest)
    return Transitions(
        offsets=np.searchsorted(row, np.arange(origins + 1)).astype(np.int32),
        successor=successor.astype(np.int32),
        share=(common.counts * share_of_one[row]).astype(np.float32),
        rest=(rest * share_of_one).astype(np.float32),
    )

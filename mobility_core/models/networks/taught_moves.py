"""The answers and loss weights by which a network learns its training moves with no single user showing.

A rare move must not be learned, but leaving it out would make the network too sure of the common ones. So it gets a
*stand-in* for its answer: a location near its origin, drawn without a look at where the move really led.
"""

import numpy as np
from scipy.spatial import KDTree

from mobility_core.arrays import Floats, Ints
from mobility_core.models.rare_moves import move_keys, move_weights
from mobility_core.traces.domain import Domain

_NEIGHBOURS = 64  # the locations nearest to an origin, itself included, among which a stand-in is drawn
_COMMON_FACTOR = 1e-6  # on the chance of a common move, which is thus drawn only where all the neighbours are such


class TaughtMoves:
    """The training moves, which are known by their index."""

    def __init__(self, origin: Ints, destination: Ints, user: Ints, domain: Domain, popularity: Floats) -> None:
        keys = move_keys(origin, destination, domain.size)
        self.weight = move_weights(keys, user, domain.min_users)
        self._is_rare = self.weight == 0
        # The rare moves from an origin count together, as one move to somewhere else.
        self.weight[self._is_rare] = move_weights(origin[self._is_rare], user[self._is_rare], domain.min_users)
        self._origin = origin
        self._destination = destination

        # A neighbour's chance rises with its popularity, and falls with its rank by distance.
        ranks = np.arange(1, min(_NEIGHBOURS, domain.size) + 1)
        _, self._neighbours = KDTree(domain.points).query(domain.points, ranks)  # (locations, ranks)
        chances = popularity[self._neighbours] / ranks
        neighbour_keys = move_keys(np.arange(domain.size)[:, None], self._neighbours, domain.size)
        chances[np.isin(neighbour_keys, keys[~self._is_rare])] *= _COMMON_FACTOR
        self._cumulative_chances = np.cumsum(chances, axis=1)

    def answers(self, moves: Ints) -> Ints:
        """The destination or a stand-in for each of a batch's moves. Another batch draws other stand-ins."""
        answers = self._destination[moves]
        is_rare = self._is_rare[moves]
        origin = self._origin[moves[is_rare]]
        cumulative = self._cumulative_chances[origin]
        random = np.random.default_rng(int(moves.sum()))  # so that a fit which is resumed draws the same
        drawn = random.random((len(origin), 1)) * cumulative[:, -1:]
        answers[is_rare] = self._neighbours[origin, np.count_nonzero(cumulative < drawn, axis=1)]
        return answers

"""Models that see one step ahead, rolled forward by beam search to see further."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from mobility_core.arrays import Array, Bools, Floats, Ints, hash_rows
from mobility_core.models.base import Predictor, S
from mobility_core.models.ranking import top
from mobility_core.traces.traces import Queries

BEAMS = 8  # the paths that are followed for each query


class _Beams(NamedTuple):
    """The likeliest paths of some queries so far, and where they lead next."""

    query: Ints  # (n,) an index into all the queries
    windows: Ints  # (n, beams, order) the last locations of each path
    joint: Floats  # (n, beams, locations) the probability of taking that path and then going to that location

    def where(self, keep: Bools) -> "_Beams":
        return _Beams(query=self.query[keep], windows=self.windows[keep], joint=self.joint[keep])


class Stepwise(Predictor[S]):
    """A predictor that needs only `next_step` to answer for any number of steps ahead."""

    @abstractmethod
    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        """(n, locations) the probabilities after (n, order) windows, whose earlier locations may be NOWHERE."""

    @property
    def order(self) -> int:
        """How many of the latest locations the model reads."""
        return self.domain.window

    def keys(self, queries: Queries) -> Array:
        windows = queries.traces.windows(queries.last, self.order)
        return hash_rows(np.column_stack([windows, queries.ahead]))

    def probabilities(self, queries: Queries) -> Floats:
        """Exact one step ahead. Further on, the weighted mean over the likeliest paths that lead there."""
        windows = queries.traces.windows(queries.last, self.order)
        probabilities = self.next_step(windows, queries)

        further = np.flatnonzero(queries.ahead > 1)
        beams = _Beams(query=further, windows=windows[further, None], joint=probabilities[further, None])
        ahead = 1
        while len(beams.query):
            beams = self._advance(beams, queries)
            ahead += 1
            arrived = queries.ahead[beams.query] == ahead
            probabilities[beams.query[arrived]] = beams.joint[arrived].sum(axis=1)
            beams = beams.where(~arrived)
        return probabilities

    def _advance(self, beams: _Beams, queries: Queries) -> _Beams:
        """Keep the likeliest ways to make a path one step longer, and predict the step after each."""
        count = len(beams.query)
        likeliest = top(beams.joint.reshape(count, -1), BEAMS)  # among all pairs of a beam and a location
        parent, location = np.divmod(likeliest.locations, self.domain.size)  # each (n, beams)
        weight = likeliest.probabilities / likeliest.probabilities.sum(axis=1, keepdims=True)
        _, width = weight.shape

        parent_windows = np.take_along_axis(beams.windows, parent[..., None], axis=1)
        without_oldest = parent_windows[..., 1:]
        windows = np.concatenate([without_oldest, location[..., None]], axis=2)

        query_of_beam = np.repeat(beams.query, width)
        following = self.next_step(windows.reshape(-1, self.order), queries[query_of_beam])
        joint = following.reshape(count, width, -1) * weight[..., None]
        return _Beams(query=beams.query, windows=windows, joint=joint)

"""Models that see one step ahead, rolled forward to see further."""

from abc import abstractmethod

import numpy as np

from mobility_core.arrays import Array, Floats, Ints, hash_rows
from mobility_core.models.base import Predictor, S
from mobility_core.models.ranking import top
from mobility_core.traces.traces import Queries

BEAMS = 8


class Stepwise(Predictor[S]):
    @abstractmethod
    def next_step(self, windows: Ints, queries: Queries) -> Floats:
        """(n, locations) after (n, order) locations, of which the earlier ones may be NOWHERE."""

    @property
    def order(self) -> int:
        """How many of the window's last locations it reads."""
        return self.domain.window

    def keys(self, queries: Queries) -> Array:
        return hash_rows(np.column_stack([queries.traces.windows(queries.last, self.order), queries.ahead]))

    def probabilities(self, queries: Queries) -> Floats:
        """Exact one step ahead. Further on, the mean over the likeliest paths that lead there."""
        windows = queries.traces.windows(queries.last, self.order)
        result = self.next_step(windows, queries)
        going = np.flatnonzero(queries.ahead > 1)
        # Shapes: paths (going, beams, order), joint (going, beams, locations)
        paths, joint, ahead = windows[going, None], result[going, None], 1
        while len(going):
            chosen, weights = top(joint.reshape(len(going), -1), BEAMS)
            parent, location = np.divmod(chosen, self.domain.size)
            paths = np.concatenate([np.take_along_axis(paths, parent[..., None], 1)[..., 1:], location[..., None]], 2)
            after = self.next_step(paths.reshape(-1, paths.shape[2]), queries[np.repeat(going, paths.shape[1])])
            joint = after.reshape(*weights.shape, -1) * (weights / weights.sum(axis=1, keepdims=True))[..., None]
            ahead += 1
            done = queries.ahead[going] == ahead
            result[going[done]] = joint[done].sum(axis=1)
            going, paths, joint = going[~done], paths[~done], joint[~done]
        return result

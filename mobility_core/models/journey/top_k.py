"""Choosing the best few locations from each of many lists at once."""

import numpy as np

from mobility_core.arrays import Floats, Ints

_SCORE_BITS = 26  # the leading bits of a float32 that are compared, which is about five decimal digits
_LOCATION_BITS = 17  # higher location numbers spill into the score's last bits, and so only blur near ties


def top_k(owner: Ints, location: Ints, score: Floats, k: int) -> Ints:
    """(owners, k) the indices of each owner's entries with the highest scores. A tie goes to the lower location.

    The three arrays describe one entry a row. Owners are numbered from 0, and each has at least `k` entries.
    Scores are positive.
    """
    order = np.argsort(_sort_key(owner, location, score))
    entries = np.bincount(owner)
    first_of_owner = np.cumsum(entries) - entries
    return order[first_of_owner[:, None] + np.arange(k)]


def _sort_key(owner: Ints, location: Ints, score: Floats) -> Ints:
    """One integer that sorts entries by owner, then by falling score, then by location.

    `np.lexsort((location, -score, owner))` says the same, but with it a whole batch takes about a third longer to
    make. Positive floats are in the same order as their bits, read as an integer, so the inverted bits put the highest
    score first.
    """
    score_bits = score.astype(np.float32).view(np.uint32)
    falling_score = ~score_bits >> np.uint32(32 - _SCORE_BITS)
    key = owner.astype(np.int64)
    key <<= _SCORE_BITS
    key += falling_score
    key <<= _LOCATION_BITS
    key += location
    return key

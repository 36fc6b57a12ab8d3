from itertools import pairwise, product

import numpy as np
import pytest

from mobility_core.evaluation import novelty
from mobility_core.traces.split import TRAIN
from tests.translation.worlds import users_of, wanderers, write_dataset


@pytest.mark.parametrize("buckets", [1, 5])
def test_exactly_the_training_windows_are_found(tmp_path, buckets):
    trips = wanderers(40, places=12)
    dataset = write_dataset(tmp_path, trips, size=12, shards=3)
    dataset.summary["examples"]["train"] = (buckets - 1) * novelty._WINDOWS_A_BUCKET
    trained_on = set()
    for user, _, _, path in trips:
        if user in users_of(TRAIN):
            trained_on |= set(pairwise(path[:-1]))  # the last step is only an answer
    every_window = list(product(range(12), repeat=2))

    with novelty.training_windows(dataset) as windows:
        assert windows.buckets == buckets
        found = windows.contain(np.array(every_window))
    assert found.tolist() == [window in trained_on for window in every_window]
    assert 0 < found.sum() < len(found)

"""Counting paths, against plain Python."""

from collections import Counter

import numpy as np
import pytest

from mobility_core.models.paths import argmax_of_runs, commonest


@pytest.mark.parametrize("seed", range(3))
def test_no_path_of_a_key_is_more_common_than_its_commonest(seed):
    random = np.random.default_rng(seed)
    keys = random.choice([0, 2, 7], 200)
    paths = random.integers(3, size=(200, 3))
    for key, path in zip([0, 2, 7], commonest(keys, paths), strict=True):
        counts = Counter(map(tuple, paths[keys == key]))
        assert counts[tuple(path)] == max(counts.values())


@pytest.mark.parametrize("seed", range(3))
def test_each_run_gives_its_first_maximum(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 6, size=40)
    values = random.integers(3, size=lengths.sum())
    runs = np.split(np.arange(len(values)), np.cumsum(lengths)[:-1])
    assert argmax_of_runs(values, lengths).tolist() == [run[values[run].argmax()] for run in runs]

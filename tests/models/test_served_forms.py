"""What is served of a baseline that is compared whole, and what a network is taught in place of rare moves."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.models.base import Run
from mobility_core.models.networks.taught_moves import TaughtMoves
from mobility_core.models.paired import Corpus
from mobility_core.models.store import create
from tests.toys import events, line, traces, walkers
from tests.translation.worlds import pairs_of

DOMAIN = replace(line(6), min_users=5)


def test_gmm_serves_capped_and_rounded_counts_and_pools_the_rare_moves():
    shuttling = [0, 1] * 50
    trips = [shuttling, *[[0, 1]] * 4, *[[0, 2]] * 13, *[[0, 3]] * 4, *[[0, 4]] * 3]
    model = create("gmm", DOMAIN)
    model.fit(traces(trips), Run())
    [table] = model.tables
    assert table.keys.tolist() == [0]  # only one user went on from 1
    assert table.successor.tolist() == [1, 2]
    # 54 moves by five users count 5, and 13 count 15. The 7 rare ones count 5, and one more is unseen.
    assert [*table.share, *table.rest] == pytest.approx(np.array([5, 15, 6]) / 26)


@pytest.mark.parametrize("side", ["user", "partner"])
def test_hmm_serves_nothing_that_has_too_few_users_on_either_side_of_its_pairs(side):
    pairs = pairs_of([[0, 1]] * 5 + [[3, 4]] * 9, [[0, 2]] * 5 + [[3, 5]] * 9)
    pairs = replace(pairs, **{side: np.minimum(pairs.user, 8)})  # four users at 3
    model = create("hmm", DOMAIN)
    model.fit(Corpus(pairs, pairs, lambda: pairs.target), Run())
    assert np.transpose(model.emissions.nonzero()).tolist() == [[1, 2]]
    assert np.flatnonzero(model.known).tolist() == [0]


def test_a_bundle_holds_the_served_form_and_not_the_whole_one(tmp_path):
    shuttling = events(*(("planted", hour + 0.5, 20 * (hour % 2), "NL") for hour in range(100)))
    crowd = walkers(300)
    data = mc.prepare(pd.concat([crowd, shuttling]), window=2)
    fitted = mc.train("gmm", data)
    bundle = fitted.save(tmp_path / "bundle")
    [whole] = fitted.saved.model.tables
    [served] = bundle.saved.model.tables
    assert (len(whole.successor), len(served.successor)) == (7, 5)  # the five moves round the ring, and the user's two
    assert [file.parent.name for file in bundle.folder.rglob("state.npz")] == ["model"]


def test_a_rare_move_gets_a_stand_in_that_does_not_depend_on_where_it_led():
    def taught(rare_destinations):
        destination = np.array([1] * 5 + rare_destinations)
        moves = TaughtMoves(np.zeros_like(destination), destination, np.arange(len(destination)), DOMAIN, np.ones(6))
        return moves.weight, moves.answers(np.tile(np.arange(len(destination)), (2000, 1)))

    weight, answers = taught([5, 5, 5, 5, 4])
    assert (weight == 1).all()
    assert (answers[:, :5] == 1).all()
    by_rank = np.array([1, 0, 1 / 3, 1 / 4, 1 / 5, 1 / 6])  # the common move is not drawn
    assert np.bincount(answers[:, 5:].ravel()) / answers[:, 5:].size == pytest.approx(by_rank / by_rank.sum(), abs=0.02)
    assert np.array_equal(answers, taught([2, 3, 3, 0, 2])[1])

    weight, _ = taught([5, 5, 5, 4])  # too few users went anywhere else
    assert weight.tolist() == [1] * 5 + [0] * 4

import numpy as np
import pytest

from mobility_core.models.baselines import similarity, viterbi
from mobility_core.models.baselines.hmm import MAX_DENSE_STATES
from mobility_core.models.paired import train_translator
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from tests.translation.worlds import PAIR, fitted, linked, pairs_of, translated, users_of, with_every_split

TARGETS = [[0, 1, 1], [0, 1, 1], [0, 2, 3], [0, 2, 4], [0, 2, 1], [1, 0, 2], [1, 1, 3], [1, 2, 2]]


def test_cp_copies():
    assert translated(fitted("cp", 5, pairs_of(TARGETS, TARGETS)), [4, 2, 3]) == [[2, 3]]


def test_mt_takes_the_commonest_whole_path():
    model = fitted("mt", 5, pairs_of(TARGETS, TARGETS))
    assert translated(model, [0, 4, 4], [4, 0, 0]) == [[1, 1], [4, 4]]
    assert translated(model, [1, 4, 4])[0][1] == 2  # of three paths taken once, two end there
    assert model.knows(np.arange(5)).tolist() == [True, True, False, False, False]


def test_marginal_takes_the_commonest_location_of_each_step():
    model = fitted("marginal", 5, pairs_of(TARGETS, TARGETS))
    windows = [[0, 4, 4], [1, 4, 4], [4, 0, 0]]
    paths, shares = model.translate(pairs_of(windows, windows).sources)
    assert paths.tolist() == [[2, 1], [1, 2], [4, 4]]
    np.testing.assert_allclose(shares, [[3 / 5, 3 / 5], [1 / 3, 2 / 3], [np.nan, np.nan]], rtol=1e-6)


@pytest.mark.parametrize("name", ["marginal", "mt"])
def test_unlinked_training_windows_count_and_no_others(tmp_path, name):
    trips = [(users_of(TRAIN)[0], "DE", 0, [1, 2])]
    trips += [(user, "DE", 0, [1, 3]) for user in users_of(VALIDATION)[:2] + users_of(TEST)[:2]]
    trips += [(user, "NL", 5, [1, 0]) for user in users_of(TRAIN)[1:3]]
    dataset, links = linked(tmp_path, with_every_split(trips), size=4, horizon=1)
    assert translated(train_translator(name, dataset, links, PAIR, None, tmp_path / name).model, [1, 1]) == [[2]]


def test_hs_answers_with_the_target_of_the_most_similar_source():
    sources = [[0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 2, 3], [0, 4, 4, 4], [1, 1, 4, 3]]
    model = fitted("hs", 9, pairs_of(sources, [[0, 5, 5, 5], [0, 6, 6, 6], [0, 6, 6, 6], [0, 7, 7, 7], [1, 8, 8, 8]]))
    assert translated(model, [0, 1, 2, 3]) == [[6, 6, 6]]  # its commonest target
    assert translated(model, [0, 4, 4, 3]) == [[7, 7, 7]]
    assert translated(model, [2, 1, 4, 3]) == [[8, 8, 8]]
    assert translated(model, [1, 1, 2, 0]) == [[8, 8, 8]]  # two steps each, but this one starts alike
    assert translated(model, [0, 0, 0, 0]) == [[6, 6, 6]]  # one step each, but this one is commoner
    assert translated(model, [5, 0, 0, 0]) == [[5, 5, 5]]


@pytest.mark.parametrize(("size", "width", "asked"), [(3, 4, 4), (8, 7, 7), (60, 7, 7), (900, 3, 3), (8, 7, 4)])
def test_hs_finds_what_comparing_every_pair_finds(monkeypatch, size, width, asked):
    monkeypatch.setattr(similarity, "_BATCH_CANDIDATES", 500)
    random = np.random.default_rng(size)
    paths, queries = (random.zipf(1.2, (300, steps)) % size for steps in (width, asked))
    paths = random.permutation(np.unique(paths, axis=0))
    same = queries[:, None] == paths[:, :asked]
    expected = np.where(same.any(axis=(1, 2)), (2 * same.sum(axis=2) + same[..., 0]).argmax(axis=1), -1)
    assert similarity.SimilarityIndex(paths, size).most_similar(queries).tolist() == expected.tolist()


def test_hmm_is_counted_from_the_pairs():
    model = fitted("hmm", 3, pairs_of([[0, 0, 2], [0, 0, 0]], [[0, 1, 1], [0, 1, 0]]))
    np.testing.assert_allclose(model.dense.transmat_, [[1 / 3, 2 / 3, 0], [1 / 3, 2 / 3, 0], [0, 0, 1]])
    overall = np.array([4, 1, 2]) / 7
    emissions = [np.array([11, 1, 2]) / 14, np.array([22, 2, 11]) / 35, overall]  # mixed 1:1, 3:2 and 0:1
    np.testing.assert_allclose(2 * model.dense.emissionprob_[:, :3], emissions)


@pytest.mark.parametrize("size", [5, MAX_DENSE_STATES + 1])
def test_hmm_follows_the_emissions_and_survives_unseen_locations(size):
    model = fitted("hmm", size, pairs_of([[0, 1, 1], [0, 2, 2]] * 5, [[0, 2, 2], [0, 3, 3]] * 5))
    assert translated(model, [0, 1, 1], [0, 2, 2], [0, 2, 4], [4, 1, 1]) == [[2, 2], [3, 3], [3, 3], [4, 4]]


@pytest.mark.parametrize(("pairs", "horizon"), [(20, 6), (2000, 6), (300, 1), (300, 20)])
def test_sparse_paths_are_as_likely_as_those_of_hmmlearn(monkeypatch, pairs, horizon):
    monkeypatch.setattr(viterbi, "_BATCH_CELLS", 1)
    random, size = np.random.default_rng(pairs), MAX_DENSE_STATES + 16
    source, target, windows = (random.zipf(1.4, (count, 1 + horizon)) % size for count in (pairs, pairs, 150))
    model = fitted("hmm", size, pairs_of(source, target))
    dense = model.dense

    def likelihood(states):
        moves = dense.transmat_[states[:, :-1], states[:, 1:]]
        return np.log(moves * dense.emissionprob_[states[:, 1:], windows[:, 1:]]).sum(axis=1)

    expected = dense.predict(model.symbols(windows), [1 + horizon] * len(windows)).reshape(windows.shape)
    found = np.column_stack([windows[:, 0], translated(model, *windows)])
    assert (expected[:, 0] == windows[:, 0]).all()
    np.testing.assert_allclose(likelihood(found), likelihood(expected), atol=1e-4)

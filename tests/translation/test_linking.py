import itertools
import re

import numpy as np
import pytest

from mobility_core.errors import DataError, SettingsError
from mobility_core.places.geometry import radius_of_gyration_km
from mobility_core.traces.linking import link
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Translation
from mobility_core.traces.slug import pair_slug
from mobility_core.traces.split import SPLITS, TEST, TRAIN
from tests.translation.worlds import FIRST_STEP, PAIR, linked, users_of, wanderers, with_every_split, write_dataset


def test_the_partner_starts_alike_and_has_the_closest_radius(tmp_path):
    a, b, c, d, e, f, g, h = users_of(TRAIN)[:8]
    trips = [
        (a, "NL", 0, [0, 1, 2]),  # a radius of 8.2 km
        (b, "NL", 0, [0, 0, 3]),  # 14.1
        (c, "DE", 0, [0, 0, 1]),  # 4.7
        (d, "DE", 0, [0, 2, 2]),  # 9.4
        (e, "DE", 1, [0, 1, 2]),  # an hour late
        (f, "DE", 0, [1, 2, 3]),  # elsewhere
        (g, "DE", 0, [0, 1, None, 2]),
        (h, "KR", 0, [0, 1, 2]),
        (users_of(TEST)[0], "DE", 0, [0, 1, 2]),
    ]
    pairs = linked(tmp_path, with_every_split(trips), size=4, horizon=2)[1].read(PAIR)
    pairs = pairs[pairs.step < FIRST_STEP + 1000]
    assert (pairs.user.tolist(), pairs.partner.tolist()) == ([a, b], [d, d])
    assert pairs.source.tolist() == [[0, 1, 2], [0, 0, 3]]
    assert pairs.target.tolist() == [[0, 2, 2], [0, 2, 2]]


def test_linking_agrees_with_comparing_every_pair(world):
    dataset, links = world
    pairs = links.read(PAIR)
    meetings = {group: {} for group in PAIR}  # each user's window, by its first step, first location and split
    for user, group, first, path in wanderers(300):
        split = dataset.splitter.draw(np.array([user]))[0]
        for at in range(len(path) - 3):
            meetings[group].setdefault((FIRST_STEP + first + at, path[at], split), {})[user] = path[at : at + 4]
    assert len(pairs) == sum(len(windows) for key, windows in meetings["NL"].items() if key in meetings["DE"])

    def radii(paths):
        return radius_of_gyration_km(dataset.domain.points, np.array(paths))

    for row in range(len(pairs)):
        key = (pairs.step[row], pairs.source[row, 0], pairs.split[row])
        rivals = meetings["DE"][key]
        own, chosen = radii([pairs.source[row], pairs.target[row]])
        assert pairs.source[row].tolist() == meetings["NL"][key][pairs.user[row]]
        assert pairs.target[row].tolist() == rivals[pairs.partner[row]]
        assert pairs.random[row].tolist() in rivals.values()
        assert abs(chosen - own) <= np.abs(radii(list(rivals.values())) - own).min() + 1e-5


def test_random_partners_and_equally_close_ones_are_drawn_evenly(tmp_path):
    *sources, up, down, far = users_of(TRAIN)[:303]
    trips = [(user, "NL", 0, [1, 1]) for user in sources]
    trips += [(up, "DE", 0, [1, 2]), (down, "DE", 0, [1, 0]), (far, "DE", 0, [1, 3])]
    pairs = linked(tmp_path, with_every_split(trips), size=4, horizon=1)[1].read(PAIR)
    pairs = pairs[pairs.step == FIRST_STEP]
    assert np.bincount(pairs.target[:, 1], minlength=4) == pytest.approx([150, 0, 150, 0], rel=0.2)
    assert np.bincount(pairs.random[:, 1], minlength=4) == pytest.approx([100, 0, 100, 100], rel=0.3)


def test_no_user_is_on_both_sides_of_a_split(world):
    splits = [world[1].read(PAIR, split) for split in range(3)]
    assert Links(world[1].folder).counts == {PAIR: dict(zip(SPLITS, map(len, splits), strict=True))}
    for one, other in itertools.combinations(splits, 2):
        assert not {*one.user, *one.partner} & {*other.user, *other.partner}


def test_a_split_by_time_cuts_no_window(tmp_path):
    _, links = linked(tmp_path, wanderers(100), size=6, horizon=2, split={"by": "time"}, cuts=(5, 9))
    starts = [set(links.read(PAIR, split).step - FIRST_STEP) for split in range(3)]
    assert starts == [{0, 1, 2}, {5, 6}, {9, 10}]


@pytest.mark.parametrize("shards", [2, 7])
def test_the_shard_count_changes_nothing(world, tmp_path, shards):
    _, links = linked(tmp_path, wanderers(300), size=70, horizon=3, shards=shards)
    assert len(links.shards(PAIR)) == shards
    np.testing.assert_equal(vars(links.read(PAIR)), vars(world[1].read(PAIR)))


def test_empty_shards_and_buckets_are_no_obstacle(tmp_path):
    _, links = linked(tmp_path, with_every_split([]), size=1, horizon=7, shards=12)
    assert links.counts == {PAIR: {"train": 1, "validation": 1, "test": 1}}
    assert sum(len(links.read(PAIR, TEST, shard)) for shard in links.shards(PAIR)) == 1


def test_with_no_pairs_the_folder_is_still_made(world, tmp_path):
    link(world[0], Translation(), tmp_path / "links")
    links = Links(tmp_path / "links")
    assert (links.pairs, links.horizon) == ([], 6)
    with pytest.raises(SettingsError, match=r"translation\.pairs"):
        links.read(PAIR)


@pytest.mark.parametrize(
    ("pair", "horizon", "message"),
    [
        (("NL", "XX"), 1, "names 'XX', which no visitor has"),
        (("NL", "KR"), 1, "never meet.*NL has 4 windows of 2 steps with no gap, and KR has 1"),
        (("NL", "DE"), 1, "too seldom.*2 pairs for train, 0 pairs for validation, 0 pairs for test"),
        (("NL", "DE"), 5, "never meet.*NL has 0 windows of 6 steps"),
    ],
)
def test_a_pair_that_cannot_be_linked_is_explained(tmp_path, pair, horizon, message):
    a, b, c, d = users_of(TRAIN)[:4]
    trips = [(a, "NL", 0, [0, 1, 2]), (b, "NL", 0, [0, 2, 2]), (c, "DE", 0, [0, 0]), (d, "KR", 0, [1, 1])]
    dataset = write_dataset(tmp_path, trips, size=3)
    with pytest.raises(DataError, match=f"{message}.*are: NL, DE, KR"):
        link(dataset, Translation(pairs=[pair], horizon=horizon), tmp_path / "links")
    assert not list(tmp_path.glob("*links"))


def test_slugs_are_safe_and_distinct():
    assert pair_slug(("NL", "KR")) == "NL-KR"
    assert pair_slug(("pass-24", "a/é")) == "pass_24-a.2f.c3.a9"
    names = ["".join(signs) for count in range(3) for signs in itertools.product("a-_./", repeat=count)]
    names += [".2f", "x" * 300, "x" * 301]
    slugs = {pair_slug(pair) for pair in itertools.product(names, repeat=2)}
    assert len(slugs) == len(names) ** 2
    assert all(re.fullmatch(r"[\w.-]{1,121}", slug, re.ASCII) and ".." not in slug for slug in slugs)

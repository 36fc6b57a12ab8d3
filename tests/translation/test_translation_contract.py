"""Every translator in the catalog keeps the contract."""

from dataclasses import replace

import numpy as np
import pytest

from mobility_core.errors import SettingsError
from mobility_core.models.catalog import CATALOG
from mobility_core.models.paired import train_translator
from mobility_core.testing import TranslatorContract
from mobility_core.testing.worlds import UNVISITED, meetings
from mobility_core.traces.split import TEST
from tests.translation.worlds import PAIR, linked, wanderers

TRANSLATORS = [name for name, entry in CATALOG.items() if entry.translates]
SETTINGS = {"journey": {"max_epochs": 1}, "encdec": {"max_epochs": 1, "decoding": "marginal"}}


class CatalogContract(TranslatorContract):
    test_no_single_user_shows_in_what_it_serves = None  # test_planted_user.py fits the models for longer

    def test_only_a_model_that_learns_from_pairs_has_starts_that_it_does_not_know(self, fitted):
        learns_from_pairs = CATALOG[self.model].per_pair and self.model != "cp"
        assert fitted.knows(np.array([UNVISITED])).tolist() == [not learns_from_pairs]

    def test_the_answer_cannot_change_a_translation(self, fitted):
        pairs = meetings(40, seed=2)
        other = replace(pairs, target=pairs.random, random=pairs.target, partner=pairs.partner + 1)
        np.testing.assert_array_equal(fitted.translate(pairs.sources), fitted.translate(other.sources))


for name in TRANSLATORS:
    attributes = {"model": name, "settings": SETTINGS.get(name, {})}
    globals()[f"Test_{name}"] = type(f"Test_{name}", (CatalogContract,), attributes)


@pytest.mark.parametrize("name", [name for name in TRANSLATORS if CATALOG[name].per_pair and name != "encdec"])
def test_test_users_cannot_change_a_model(world, tmp_path, name):
    dataset, links = world
    trips = [
        (user, group, first, path[::-1] if dataset.splitter.draw(np.array([user])) == TEST else path)
        for user, group, first, path in wanderers(300)
    ]
    other = linked(tmp_path, trips, size=70, horizon=3, shards=2)
    assert other[1].read(PAIR, TEST).target.tolist() != links.read(PAIR, TEST).target.tolist()
    one = train_translator(name, dataset, links, PAIR, None, tmp_path / "one")
    assert train_translator(name, *other, PAIR, None, tmp_path / "other").info["digest"] == one.info["digest"]


def test_a_model_of_all_the_traces_is_not_fitted_to_a_pair(world, tmp_path):
    with pytest.raises(SettingsError, match="once to all the traces"):
        train_translator("stay", *world, PAIR, None, tmp_path / "stay")

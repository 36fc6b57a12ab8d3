"""No single user shows in the tables or the answers of any model that can serve."""

from dataclasses import replace

import pytest

from mobility_core.models.catalog import CATALOG
from mobility_core.models.store import create
from mobility_core.testing.planted_user import assert_hides_planted_user

SERVABLE = [name for name, entry in CATALOG.items() if entry.servable]
SETTINGS = {
    "lstm": {"max_epochs": 6, "units": 16, "embedding": 8, "layers": 1},
    "encdec": {"max_epochs": 6, "units": 16, "embedding": 8, "decoding": "greedy"},
    "journey": {"max_epochs": 3, "members": 1},
}


@pytest.mark.parametrize("name", SERVABLE)
def test_a_model_that_can_serve_hides_a_planted_user(name):
    assert_hides_planted_user(lambda domain: create(name, domain, SETTINGS.get(name)))


@pytest.mark.parametrize(
    ("name", "leak"),
    [
        ("gmm", "in the answers"),
        ("stay", "in the tables"),
        ("hmm", "in the translations"),
        ("lstm", "in the answers"),
        ("encdec", "in the translations"),
    ],
)
def test_the_check_finds_the_user_in_a_model_that_keeps_its_rare_moves(name, leak):
    with pytest.raises(AssertionError, match=leak):
        assert_hides_planted_user(lambda domain: create(name, replace(domain, min_users=1), SETTINGS.get(name)))

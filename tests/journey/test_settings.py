"""The defaults of `journey` that follow from the amount of data."""

from mobility_core.models.journey.settings import JourneySettings


def test_little_data_gets_several_networks_that_are_held_back_more():
    little = JourneySettings().recipe(rows=10_000)
    much = JourneySettings().recipe(rows=1_000_000)
    assert (little.members, little.dropout, little.weight_decay) == (3, 0.3, 1)
    assert (much.members, much.dropout, much.weight_decay) == (1, 0.05, 0.1)


def test_a_setting_comes_before_the_default_even_if_it_is_zero():
    recipe = JourneySettings(members=2, dropout=0, weight_decay=0).recipe(rows=10_000)
    assert (recipe.members, recipe.dropout, recipe.weight_decay) == (2, 0, 0)

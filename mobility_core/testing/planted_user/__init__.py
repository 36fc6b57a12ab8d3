"""The check that no single user shows in what a model serves. `world` makes its data, and `checks` asks the model."""

from mobility_core.testing.planted_user.checks import NETWORK_WEIGHTS, assert_hides_planted_user

__all__ = ["NETWORK_WEIGHTS", "assert_hides_planted_user"]

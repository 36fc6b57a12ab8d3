"""The check that no single user shows in what a model serves. `world` makes its data, and `checks` asks the model."""

from mobility_core.models.planted_user.checks import assert_hides_planted_user

__all__ = ["assert_hides_planted_user"]

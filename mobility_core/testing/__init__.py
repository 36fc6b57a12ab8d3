"""The tests that every model must pass, for your own too. They need pytest. In a test file of yours:

from mobility_core.testing import PredictorContract
from my_models import Mine

class TestMine(PredictorContract):
    model = Mine
"""

import pytest

# So that a failure shows its values
pytest.register_assert_rewrite("mobility_core.testing.predictors", "mobility_core.testing.translators")

from mobility_core.testing.predictors import PredictorContract  # noqa: E402
from mobility_core.testing.translators import TranslatorContract  # noqa: E402

__all__ = ["PredictorContract", "TranslatorContract"]

"""What the contracts of predictors and of translators share."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pytest

from mobility_core.errors import SettingsError
from mobility_core.models.base import Predictor, Run
from mobility_core.models.own.entries import entry_of, name_and_block
from mobility_core.models.own.trial import check_state
from mobility_core.models.store import create
from mobility_core.testing import worlds
from mobility_core.testing.planted_user import NETWORK_WEIGHTS, assert_hides_planted_user
from mobility_core.traces.domain import Domain


class ModelContract:
    model: ClassVar[type | str]  # as for `mobility_core.train`: a class, "module:Class", or a name in the catalog
    settings: ClassVar[Mapping[str, Any]] = {}  # such as those that make a fit quick
    learned: ClassVar[Sequence[str]] = NETWORK_WEIGHTS  # see `assert_hides_planted_user`

    @classmethod
    def unfitted(cls, domain: Domain = worlds.DOMAIN, **more_settings: Any) -> Any:
        name, block = name_and_block(cls.model, {**cls.settings, **more_settings})
        return create(name, domain, block)

    @classmethod
    @cache
    def _fit_once(cls) -> Any:
        model = cls.unfitted()
        model.fit(worlds.wanderers(60, seed=0) if isinstance(model, Predictor) else worlds.corpus(), Run())
        return model

    @pytest.fixture
    def fitted(self) -> Any:
        """The model, fitted to made-up visitors."""
        return self._fit_once()

    @pytest.fixture
    def restored(self, fitted: Any) -> Any:
        """The fitted model, after it was written to a file without pickle and read again."""
        state = fitted.state()
        check_state(type(fitted).__name__, state)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **state)
        file.seek(0)
        model = self.unfitted()
        model.restore(dict(np.load(file)))
        return model

    def test_it_refuses_an_unknown_setting_by_name(self) -> None:
        with pytest.raises(SettingsError, match="no_such_setting is not a setting"):
            self.unfitted(no_such_setting=3)

    def test_no_single_user_shows_in_what_it_serves(self) -> None:
        if not entry_of(*name_and_block(self.model, self.settings)).servable:
            pytest.skip("The model does not serve.")
        assert_hides_planted_user(self.unfitted, self.learned)

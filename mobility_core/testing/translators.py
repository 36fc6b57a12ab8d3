"""What every translator must do."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from mobility_core.models.base import Translations, Translator
from mobility_core.testing.contract import ModelContract
from mobility_core.testing.worlds import HORIZON, SIZE, UNVISITED, meetings
from mobility_core.traces.traces import Sources


class TranslatorContract(ModelContract):
    """Subclass it under a name that begins with `Test`, and set `model` and perhaps `settings`."""

    @pytest.fixture
    def sources(self) -> Sources:
        return meetings(40, seed=2).sources

    def test_it_translates_and_leaves_its_input_alone(self, fitted: Translator[Any], sources: Sources) -> None:
        before = sources.locations.copy()
        translations = fitted.translate(sources)
        _assert_valid(translations, len(sources), HORIZON)
        locations, _ = translations
        assert not np.shares_memory(locations, sources.locations)
        assert (sources.locations == before).all()
        assert fitted.knows(sources.start).all()

    def test_it_translates_the_same_after_saving_without_pickle(
        self, fitted: Translator[Any], restored: Translator[Any], sources: Sources
    ) -> None:
        _assert_same(restored.translate(sources), fitted.translate(sources))
        assert (restored.knows(np.arange(SIZE)) == fitted.knows(np.arange(SIZE))).all()

    def test_a_start_that_nobody_visited_does_not_crash_it(self, fitted: Translator[Any], sources: Sources) -> None:
        unvisited = replace(sources, locations=np.full_like(sources.locations, UNVISITED))
        _assert_valid(fitted.translate(unvisited), len(sources), HORIZON)

    def test_no_sources_give_no_translations(self, fitted: Translator[Any], sources: Sources) -> None:
        _assert_valid(fitted.translate(sources[:0]), 0, HORIZON)

    def test_the_batch_changes_no_translation(self, fitted: Translator[Any], sources: Sources) -> None:
        parts = [fitted.translate(sources[part]) for part in (slice(1), slice(1, 8), slice(8, None))]
        joined = Translations(*map(np.concatenate, zip(*parts, strict=True)))
        _assert_same(joined, fitted.translate(sources))

    @pytest.mark.parametrize("horizon", [1, HORIZON + 1])
    def test_it_takes_another_horizon(self, fitted: Translator[Any], sources: Sources, horizon: int) -> None:
        windows = sources.locations.take(np.arange(1 + horizon), axis=1, mode="clip")
        _assert_valid(fitted.translate(replace(sources, locations=windows)), len(sources), horizon)


def _assert_valid(translations: Translations, count: int, horizon: int) -> None:
    locations, probabilities = translations
    assert locations.shape == probabilities.shape == (count, horizon)
    assert locations.dtype.kind == "i"
    assert ((locations >= 0) & (locations < SIZE)).all()
    assert (np.isnan(probabilities) | ((probabilities > 0) & (probabilities <= 1))).all()


def _assert_same(one: Translations, other: Translations) -> None:
    for of_one, of_other in zip(one, other, strict=True):
        np.testing.assert_allclose(of_one, of_other, atol=1e-5)

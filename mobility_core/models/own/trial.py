"""Trying out a user's model as soon as it is fitted, so that a mistake is named there and not in a later stage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mobility_core.arrays import Array
from mobility_core.errors import SettingsError
from mobility_core.models.base import Model, Predictor, Translator
from mobility_core.models.own.answers import check_probabilities, check_translations, described
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.traces import Queries, Sources, Traces

_QUESTIONS = 7  # few, and unlike the usual numbers of locations and steps, so that swapped axes show
_SAME_TOLERANCE = 1e-4
_TAKEN_NAMES = ("file", "allow_pickle")  # arguments of `np.savez`


def check_state(name: str, state: Any) -> None:
    """Refuse a state that cannot be stored without pickle."""
    if not isinstance(state, Mapping):
        raise SettingsError(f"{name}.state must return a dict of NumPy arrays, and not a {type(state).__name__}.")
    for key, value in state.items():
        if not isinstance(key, str) or key in _TAKEN_NAMES:
            raise SettingsError(f"{name}.state cannot have the key {key!r}. Give that array another name.")
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.hasobject:
            raise SettingsError(
                f"{name}.state has {described(value)} under {key!r}. Models are stored without pickle, so make it "
                "a NumPy array of numbers or text. For bytes, that is np.frombuffer(data, np.uint8)."
            )


def try_out(name: str, fitted: Model[Any], dataset: Dataset, pair: tuple[str, str] | None) -> None:
    """Refuse a model whose answers have the wrong form, or which answers otherwise once it is restored."""
    state = fitted.state()
    check_state(name, state)
    traces = next(filter(len, (read_traces(shard, dataset.domain) for shard in dataset.shards)))
    to_group = dataset.domain.groups.index(pair[1]) if pair else 0
    horizon = dataset.settings.translation.horizon
    before = _answers(name, fitted, traces, horizon, to_group)

    remedy = "Return all that `fit` learns from `state`, and take it over in `restore`."
    restored = type(fitted)(fitted.domain, fitted.settings)
    try:
        restored.restore({key: np.array(value) for key, value in state.items()})
        after = _answers(name, restored, traces, horizon, to_group)
    except (AttributeError, KeyError) as error:
        raise SettingsError(f"{name} cannot answer once it is saved and restored: {error!r}. {remedy}") from error
    for one, other in zip(before, after, strict=True):
        if not np.allclose(one, other, atol=_SAME_TOLERANCE, equal_nan=True):
            raise SettingsError(f"{name} answers otherwise once it is saved and restored. {remedy}")


def _answers(name: str, model: Model[Any], traces: Traces, horizon: int, to_group: int) -> list[Array]:
    """The model's checked answers to a few questions about the traces."""
    rows = np.linspace(0, len(traces) - 1, _QUESTIONS, dtype=int)
    answers: list[Array] = []
    if isinstance(model, Predictor):
        queries = Queries.of(traces, rows)
        probabilities = model.probabilities(queries)
        check_probabilities(f"{name}.probabilities", probabilities, queries, model.domain.size)
        answers.append(probabilities)
    if isinstance(model, Translator) and model.domain.groups:
        windows = traces.location.take(rows[:, None] + np.arange(1 + horizon), mode="clip")
        sources = Sources(windows, traces.step[rows], group=np.zeros(_QUESTIONS, np.int32), to_group=to_group)
        translations = model.translate(sources)
        check_translations(f"{name}.translate", translations, sources, model.domain.size)
        answers += [*translations, model.knows(sources.start)]
    return answers

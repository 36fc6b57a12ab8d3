"""Checking the answers of a user's model, so that a wrong one is never scored or served."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mobility_core.errors import MobilityError, OwnModelError
from mobility_core.models.base import Model
from mobility_core.models.own.importing import failure_in_words
from mobility_core.models.own.source import ClassSource
from mobility_core.traces.traces import Queries, Sources

_SUM_TOLERANCE = 1e-3


def check_every_answer(name: str, model: Model[Any], source: ClassSource) -> None:
    """Put a check around each of the model's answering methods. A fault may show only at a rare location."""
    checks: dict[str, Callable[..., None]] = {
        "probabilities": check_probabilities,
        "next_place_probabilities": check_probabilities,
        "translate": check_translations,
    }
    for method, check in checks.items():
        if hasattr(model, method):
            ask = partial(run_own_code, f"{name}.{method} cannot answer", source, getattr(model, method))
            setattr(model, method, _checked(f"{name}.{method}", ask, check, model.domain.size))


def run_own_code(failure: str, source: ClassSource, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function. An error in it becomes one that begins with `failure`, and names the line of the source."""
    try:
        return function(*arguments)
    except (MobilityError, MemoryError):
        raise
    except Exception as error:
        raise OwnModelError(f"{failure}{failure_in_words(error, source)}") from error


def _checked(method: str, ask: Callable[..., Any], check: Callable[..., None], size: int) -> Callable[[Any], Any]:
    def answer(questions: Any) -> Any:
        answers = ask(questions)
        check(method, answers, questions, size)
        return answers

    return answer


def check_probabilities(method: str, probabilities: Any, queries: Queries, size: int) -> None:
    shape = (len(queries), size)
    if not _is_array(probabilities, shape) or probabilities.dtype != np.float32:
        raise OwnModelError(
            f"{method} must return a float32 array with a row for each query and a column for each location. For "
            f"{len(queries)} queries that is the shape {shape}, but it returned {described(probabilities)}."
        )
    adds_up = np.allclose(probabilities.sum(axis=1), 1, atol=_SUM_TOLERANCE)
    if not adds_up or (probabilities < 0).any():
        raise OwnModelError(
            f"Each row of {method} must add up to one, with no NaN and nothing below zero. "
            "Check its answer for a location that training never saw."
        )
    if not probabilities.flags.writeable:
        raise OwnModelError(f"{method} must return a new array, which the caller may change. Return a copy.")


def check_translations(method: str, translations: Any, sources: Sources, size: int) -> None:
    count, window = sources.locations.shape
    shape = (count, window - 1)
    is_pair = isinstance(translations, tuple) and len(translations) == len(("locations", "probabilities"))
    if not is_pair or not all(_is_array(part, shape) for part in translations):
        returned = " and ".join(map(described, translations if is_pair else [translations]))
        raise OwnModelError(
            f"{method} must return Translations: two arrays with a row for each source and a column for each step "
            f"after the start. For {count} sources that is the shape {shape}, but it returned {returned}."
        )
    locations, _ = translations
    if locations.dtype.kind != "i" or (locations < 0).any() or (locations >= size).any():
        raise OwnModelError(f"The locations from {method} must be integers from 0 to {size - 1}.")


def described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with the shape {value.shape}"
    return f"a value of the type {type(value).__name__}"


def _is_array(value: Any, shape: tuple[int, int]) -> bool:
    return isinstance(value, np.ndarray) and value.shape == shape

"""Models of any age compared on records that are all for testing.

The figures are those of the ordinary evaluation, less the few that need rows for training or validation.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from mobility_core.errors import DataError, SettingsError
from mobility_core.evaluation import next_location, translation
from mobility_core.evaluation.next_place import MOVE_COUNTS, POPULAR_UNVISITED
from mobility_core.evaluation.result import Evaluation
from mobility_core.evaluation.selection import best_baseline, entries_of, is_baseline
from mobility_core.models.relocated import RelocatedModel
from mobility_core.models.store import SavedModel
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Pair

Models: TypeAlias = Mapping[str, SavedModel]
_Compare: TypeAlias = Callable[[Models, str | None], Evaluation]  # from the models and the baseline among them

_COUNTED_IN_TRAINING = (MOVE_COUNTS, POPULAR_UNVISITED)


def evaluate_next_location(dataset: Dataset, models: Models, min_count: int) -> Evaluation:
    """Every model is asked about the same examples, and answers in the data set's locations."""
    _require_same_steps(dataset, models)
    if not dataset.summary["examples"]["test"]:
        raise DataError(
            f"The records have no example to test on: no visitor is seen in {dataset.domain.window + 1} "
            "steps running, near the models' locations. Give more records."
        )
    relocated = {name: RelocatedModel.of(saved, dataset.domain) for name, saved in models.items()}
    compare = partial(next_location.compare, dataset, min_count=min_count)
    result = _against_best_baseline(compare, relocated, "accuracy_all_steps")

    summary = {}
    for name, figures in result.summary.items():
        summary[name] = {key: figure for key, figure in figures.items() if not _is_counted_in_training(key)}
    strata = result.tables["strata"]
    next_place = result.tables["next_place"]
    without_training = {
        "strata": strata[strata["dimension"] != next_location.NOVELTY],
        "next_place": next_place[next_place["model"].isin(models)],
    }
    return replace(result, summary=summary, tables=result.tables | without_training)


def evaluate_translation(dataset: Dataset, links: Links, pair: Pair, models: Models, min_count: int) -> Evaluation:
    _require_same_steps(dataset, models)
    compare = partial(translation.compare, dataset, links, pair, min_count=min_count)
    return _against_best_baseline(compare, models, "accuracy")


def overlap_notes(dataset: Dataset, models: Models) -> list[str]:
    """A sentence for each model that may have learned from these very records."""
    first, last = dataset.summary["steps"]
    clock = dataset.domain.clock
    notes = []
    for name, saved in models.items():
        # A bundle of format 1 tells only where a split by time would have cut its data.
        learned_first, learned_last = saved.info.get("steps", saved.info["cuts"])
        if learned_first <= last and first <= learned_last:
            shared = _in_words(clock, max(first, learned_first), min(last, learned_last))
            notes.append(
                f"The records overlap the period that {name} learned from, {shared}, so its figures may be too high. "
                "Give records of later days."
            )
        elif "steps" not in saved.info:
            notes.append(f"{name} is of release 0.1.0, and does not tell whether it learned from these days.")
    return notes


def _in_words(clock: Clock, first_step: int, last_step: int) -> str:
    start, end = clock.local_start(np.array([first_step, last_step + 1]))
    return f"from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"


def _require_same_steps(dataset: Dataset, models: Models) -> None:
    clock = dataset.domain.clock
    for name, saved in models.items():
        own = saved.domain.clock
        if (own.step_minutes, own.offset_minutes) != (clock.step_minutes, clock.offset_minutes):
            raise SettingsError(
                f"{name} has steps of {own.step_minutes} minutes in {own.timezone}, and the records are cut into steps "
                f"of {clock.step_minutes} minutes in {clock.timezone}. Evaluate it by itself, on raw events."
            )


def _against_best_baseline(compare: _Compare, models: Models, metric: str) -> Evaluation:
    """With no validation examples, gains are over the baseline that does best on the records themselves."""
    baselines = {name: saved for name, saved in models.items() if is_baseline(saved.entry)}
    if len(baselines) <= 1:
        return compare(models, next(iter(baselines), None))
    accuracy = {name: figures[metric] for name, figures in compare(baselines, None).summary.items()}
    return compare(models, best_baseline(accuracy, entries_of(models)))


def _is_counted_in_training(figure: str) -> bool:
    return any(baseline in figure for baseline in _COUNTED_IN_TRAINING)

"""What comparing the models of one task gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from mobility_core.models.store import SavedModel

SERVED = "served_"  # before the name of a figure of `SavedModel.served`, where that differs from the compared model
SERVED_FIGURES = ("accuracy_validation", "accuracy_all_steps", "accuracy", "accuracy_top3")

Summary: TypeAlias = dict[str, dict[str, Any]]  # model -> metric -> value


@dataclass(frozen=True)
class Evaluation:
    summary: Summary
    # `strata`, and for next location also `calibration`, `misses`, `history` and `next_place`
    tables: dict[str, pd.DataFrame]
    parties: int  # that the intervals resample. It is never published


def served_forms(models: Mapping[str, SavedModel]) -> dict[str, SavedModel]:
    """Those that differ from the compared models, under labels of their own, to be evaluated beside them."""
    return {_served_label(name): saved.served for name, saved in models.items() if saved.served != saved}


def with_served_forms(models: Mapping[str, SavedModel]) -> dict[str, SavedModel]:
    return {**models, **served_forms(models)}


def merge_served(summary: Summary, names: Iterable[str]) -> Summary:
    """The summary of the named models, each with the main figures of its served form among its own."""
    merged = {}
    for name in names:
        served = summary.get(_served_label(name), {})
        merged[name] = summary[name] | {SERVED + key: served[key] for key in SERVED_FIGURES if key in served}
    return merged


def _served_label(name: str) -> str:
    return f"{name}, as served"


def served_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Of a model's figures in a summary, the main ones as they are for its bundle."""
    return {name: figures.get(SERVED + name, figures[name]) for name in SERVED_FIGURES if name in figures}

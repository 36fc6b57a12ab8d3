"""Predict where foreign visitors go next from call detail records. pandas in, pandas out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mobility_core.errors import DataError, MobilityError, SettingsError

if TYPE_CHECKING:
    from mobility_core.api import (
        embeddings,
        evaluate,
        fit_people_per_device,
        forecast,
        load,
        prepare,
        score,
        simulate,
        stats,
        train,
        translate,
    )

__all__ = [
    "DataError",
    "MobilityError",
    "SettingsError",
    "embeddings",
    "evaluate",
    "fit_people_per_device",
    "forecast",
    "load",
    "prepare",
    "score",
    "simulate",
    "stats",
    "train",
    "translate",
]

# `forecast` names both a function and a subpackage. Python binds a subpackage's name when it is first imported, which
# would hide the function. So it is imported now, and the name is freed.
import_module("mobility_core.forecast")
del globals()["forecast"]


def __getattr__(name: str) -> Any:
    """The functions load on first use, so that importing any one module stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("mobility_core.api"), name)

"""Choosing among models by their accuracy on the validation examples. Of equally good ones, the first named wins."""

from collections.abc import Iterable, Mapping

from mobility_core.models.catalog import Entry
from mobility_core.models.store import SavedModel


def best_of(names: Iterable[str], accuracy: Mapping[str, float]) -> str | None:
    """The most accurate of these models, or None if there is none."""
    return max(names, key=lambda name: accuracy[name], default=None)


def best_baseline(accuracy: Mapping[str, float], entries: Mapping[str, Entry]) -> str | None:
    """The most accurate model that is no network: the one that gains are measured against.

    `entries` tells what kind of model each name stands for. Any other name, as of a served form, is passed over.
    """
    return best_of((name for name in accuracy if name in entries and is_baseline(entries[name])), accuracy)


def entries_of(models: Mapping[str, SavedModel]) -> dict[str, Entry]:
    return {name: saved.entry for name, saved in models.items()}


def is_baseline(entry: Entry) -> bool:
    return not entry.network

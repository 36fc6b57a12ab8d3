"""Choosing among models by their accuracy on the validation examples. Of equally good ones, the first named wins."""

from collections.abc import Iterable, Mapping

from mobility_core.models.catalog import CATALOG, Entry


def best_of(names: Iterable[str], accuracy: Mapping[str, float]) -> str | None:
    """The most accurate of these models, or None if there is none."""
    return max(names, key=lambda name: accuracy[name], default=None)


def best_baseline(accuracy: Mapping[str, float], entries: Mapping[str, Entry] = CATALOG) -> str | None:
    """The most accurate model that is no network: the one that gains are measured against.

    `entries` tells what kind of model each name stands for, where the names are not the catalog's.
    """
    return best_of((name for name in accuracy if name in entries and is_baseline(entries[name])), accuracy)


def is_baseline(entry: Entry) -> bool:
    return not entry.network

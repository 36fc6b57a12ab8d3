"""Fitted models on disk: JSON and NumPy arrays, and no pickle."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.files import read_json, write_json
from mobility_core.models.base import Model, Run
from mobility_core.models.catalog import Entry, entry
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.domain import Domain
from mobility_core.traces.settings import Split
from mobility_core.traces.split import Splitter

_LOADING = threading.Lock()  # shards in threads share one copy of a model


@dataclass(frozen=True)
class SavedModel:
    """A fitted model's folder. It is cheap to send to another process, which then loads the model once."""

    folder: Path

    @cached_property
    def info(self) -> dict[str, Any]:
        """`name`, `settings`, `pair`, the split it was trained under, and a `digest` of all that it learned."""
        return dict(read_json(self.folder / "model.json"))

    @property
    def name(self) -> str:
        return str(self.info["name"])

    @property
    def pair(self) -> tuple[str, str] | None:
        """The two groups that it was fitted to, if it is a model of one pair."""
        if self.info["pair"] is None:
            return None
        source, target = self.info["pair"]
        return source, target

    @property
    def entry(self) -> Entry:
        return entry(self.name)

    @cached_property
    def domain(self) -> Domain:
        return Domain.from_json(read_json(self.folder / "domain.json"))

    @property
    def splitter(self) -> Splitter:
        """Tells which steps it was trained on."""
        return Splitter(Split.parse(self.info["split"]), tuple(self.info["cuts"]))

    @property
    def training(self) -> dict[str, Any]:
        """The `history` and the `facts` of its fit."""
        return dict(read_json(self.folder / "training.json"))

    @property
    def model(self) -> Any:
        with _LOADING:
            return _load(self.folder.absolute(), self.info["digest"])


def create(name: str, domain: Domain, settings: Mapping[str, Any] | None = None) -> Any:
    """An unfitted model."""
    kind = entry(name).load()
    return kind(domain, kind.Settings.parse(settings, prefix=f"{entry(name).section}.{name}"))


def fit_and_save(
    name: str,
    dataset: Dataset,
    settings: Mapping[str, Any] | None,
    folder: Path,
    fit: Callable[[Any, Run], None],
    *,
    pair: tuple[str, str] | None = None,
    checkpoint: Path | None = None,
) -> SavedModel:
    """Make a model, have `fit` fit it, and write it to the new folder."""
    model: Model[Any] = create(name, dataset.domain, settings)
    run, started = Run(f"{name} {'-'.join(pair)}" if pair else name, checkpoint), time.perf_counter()
    fit(model, run)
    run.facts["fit_seconds"] = round(time.perf_counter() - started, 2)

    state, domain, splitter = model.state(), dataset.domain.to_json(), dataset.splitter
    info = {"name": name, "pair": pair, "settings": model.settings.model_dump(mode="json")}
    info |= {"split": splitter.settings.model_dump(), "cuts": splitter.cuts}
    digest = hashlib.sha256(json.dumps([info, domain]).encode())
    for key in sorted(state):
        digest.update(np.ascontiguousarray(state[key]).data)
    folder.mkdir(parents=True)
    np.savez(folder / "state.npz", allow_pickle=False, **state)
    write_json(folder / "model.json", info | {"digest": digest.hexdigest()})
    write_json(folder / "domain.json", domain)
    write_json(folder / "training.json", {"history": run.history, "facts": run.facts})
    return SavedModel(folder.absolute())


def train_predictor(
    name: str, dataset: Dataset, settings: Mapping[str, Any] | None, folder: Path, checkpoint: Path | None = None
) -> SavedModel:
    """Fit a next-location model to a data set."""
    dataset.require_examples()
    return fit_and_save(
        name,
        dataset,
        settings,
        folder,
        lambda model, run: model.fit(dataset.training_traces(model.reads_within), run),
        checkpoint=checkpoint,
    )


@lru_cache(maxsize=16)
def _load(folder: Path, digest: str) -> Model[Any]:
    saved = SavedModel(folder)
    model: Model[Any] = create(saved.name, saved.domain, saved.info["settings"])
    with np.load(folder / "state.npz") as state:
        model.restore(dict(state))
    return model

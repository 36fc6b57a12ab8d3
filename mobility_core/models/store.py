"""Fitted models on disk. A model's folder holds JSON and NumPy arrays, and no pickle.

That of a user's own model also holds its Python files, which run when the model is loaded.
"""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.errors import SettingsError
from mobility_core.files import read_json, write_json
from mobility_core.models.base import Model, Predictor, Run, State
from mobility_core.models.catalog import Entry, entry
from mobility_core.models.own.answers import check_every_answer, run_own_code
from mobility_core.models.own.entries import OwnEntry, entry_of
from mobility_core.models.own.source import CLASS_KEY
from mobility_core.models.own.trial import try_out
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.domain import Domain
from mobility_core.traces.settings import Split
from mobility_core.traces.split import Splitter

_STATE_FILE = "state.npz"
_INFO_FILE = "model.json"
_DOMAIN_FILE = "domain.json"
_TRAINING_FILE = "training.json"
_SERVED_FOLDER = "served"
_CODE_FOLDER = "code"

_MODELS_KEPT_LOADED = 16  # in each process: more than a run compares at once
_LOADING = threading.Lock()  # so that threads which ask for a model at the same time share one copy


@dataclass(frozen=True)
class SavedModel:
    """A fitted model's folder. It is cheap to send to another process, which then loads the model once."""

    folder: Path

    @cached_property
    def info(self) -> dict[str, Any]:
        """`name`, `pair`, `settings` and a `digest` of all that was learned. Of the data, its `split` and `cuts`.

        From format 2 on, also the data's first and last `steps`, and its `training_checksum`.
        """
        return dict(read_json(self.folder / _INFO_FILE))

    @property
    def name(self) -> str:
        return str(self.info["name"])

    @property
    def pair(self) -> tuple[str, str] | None:
        """The two groups that the model was fitted to, or None if it was fitted to all the traces."""
        if self.info["pair"] is None:
            return None
        source, target = self.info["pair"]
        return source, target

    @cached_property
    def entry(self) -> Entry:
        """What kind of model it is. No code of the model runs to tell."""
        if CLASS_KEY in self.info:
            return OwnEntry.from_json(self.info[CLASS_KEY], self.folder / _CODE_FOLDER)
        return entry(self.name)

    @property
    def served(self) -> "SavedModel":
        """What a bundle holds of the model. A baseline is compared whole, and served without its rare moves."""
        folder = self.folder / _SERVED_FOLDER
        return SavedModel(folder) if folder.is_dir() else self

    @cached_property
    def domain(self) -> Domain:
        return Domain.from_json(read_json(self.folder / _DOMAIN_FILE))

    @property
    def splitter(self) -> Splitter:
        """Tells which steps the model was trained on."""
        settings = Split.parse(self.info["split"])
        return Splitter(settings, tuple(self.info["cuts"]))

    @property
    def training(self) -> dict[str, Any]:
        """The `history` and the `facts` that the fit recorded in its `Run`."""
        return dict(read_json(self.folder / _TRAINING_FILE))

    @property
    def model(self) -> Any:
        """The `Predictor` or `Translator` itself."""
        with _LOADING:
            return _load(self.folder.absolute(), self.info["digest"])

    def find_failure(self) -> str | None:
        """Why a user's own model cannot be loaded on this machine, as when it imports a package that is missing."""
        try:
            if isinstance(self.entry, OwnEntry):
                _ = self.model
        except SettingsError as error:
            return str(error)
        return None


def create(name: str, domain: Domain, settings: Mapping[str, Any] | None = None) -> Any:
    """An unfitted model, with its settings checked. With a `class` among them, it is a user's own: see `entry_of`."""
    return _create(name, entry_of(name, settings), domain, settings)


def _create(name: str, model_entry: Entry, domain: Domain, block: Mapping[str, Any] | None) -> Model[Any]:
    model_class = model_entry.load()
    settings = {key: value for key, value in (block or {}).items() if key != CLASS_KEY}
    checked = model_class.Settings.parse(settings, prefix=_settings_key(name, model_entry))
    return model_class(domain, checked)


def train_predictor(
    name: str, dataset: Dataset, settings: Mapping[str, Any] | None, folder: Path, checkpoint: Path | None = None
) -> SavedModel:
    """Fit a next-location model to a data set, and write it to the new folder."""
    if entry_of(name, settings).per_pair:
        raise SettingsError(f"{name} is no Predictor. A model that only translates belongs under pair_models.")
    dataset.require_examples()
    training_traces = cache(dataset.training_traces)  # a baseline is fitted twice

    def fit(model: Predictor[Any], run: Run) -> None:
        model.fit(training_traces(model.reads_within), run)

    return fit_and_save(name, dataset, settings, folder, fit, checkpoint=checkpoint)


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
    """Make a model, call `fit(model, run)`, and write the fitted model to the new folder.

    A model that is compared whole is fitted a second time without its rare moves, as its `SavedModel.served`.
    """
    model_entry = entry_of(name, settings)

    def fit_into(target: Path, domain: Domain) -> None:
        model = _create(name, model_entry, domain, settings)
        run = Run(
            name=f"{name} {'-'.join(pair)}" if pair else name,
            checkpoint=checkpoint,
            settings_prefix=f"{_settings_key(name, model_entry)}.",
        )
        started = time.perf_counter()
        fit(model, run)
        run.facts["fit_seconds"] = round(time.perf_counter() - started, 2)

        info = {
            "name": name,
            "pair": pair,
            "settings": model.settings.model_dump(mode="json"),
            "split": dataset.splitter.settings.model_dump(),
            "cuts": dataset.splitter.cuts,
            "steps": dataset.summary["steps"],
            "training_checksum": dataset.summary["training_checksum"],
        }
        if isinstance(model_entry, OwnEntry):
            try_out(name, model, dataset, pair)
            info[CLASS_KEY] = model_entry.to_json()
        _save(target, model, info, run)
        if isinstance(model_entry, OwnEntry):
            model_entry.source.write(target / _CODE_FOLDER)

    keeps_rare_moves = model_entry.load().compared_whole and dataset.domain.min_users > 1
    fit_into(folder, replace(dataset.domain, min_users=1) if keeps_rare_moves else dataset.domain)
    if keeps_rare_moves and model_entry.servable:
        fit_into(folder / _SERVED_FOLDER, dataset.domain)
    return SavedModel(folder.absolute())


def _settings_key(name: str, model_entry: Entry) -> str:
    """The dotted key of a model's settings, such as `models.lstm`."""
    return f"{model_entry.section}.{name}"


def _save(folder: Path, model: Model[Any], info: dict[str, Any], run: Run) -> None:
    state = model.state()
    domain = model.domain.to_json()
    folder.mkdir(parents=True)
    np.savez(folder / _STATE_FILE, allow_pickle=False, **state)
    write_json(folder / _INFO_FILE, info | {"digest": _digest(info, domain, state)})
    write_json(folder / _DOMAIN_FILE, domain)
    write_json(folder / _TRAINING_FILE, {"history": run.history, "facts": run.facts})


def _digest(info: dict[str, Any], domain: dict[str, Any], state: State) -> str:
    """A hash that two fits share if they learned the same. Their timings play no part."""
    digest = hashlib.sha256(json.dumps([info, domain]).encode())
    for name in sorted(state):
        digest.update(np.ascontiguousarray(state[name]).data)
    return digest.hexdigest()


@lru_cache(maxsize=_MODELS_KEPT_LOADED)
def _load(folder: Path, digest: str) -> Model[Any]:
    """The model in a folder. The digest is part of the cache's key, so a folder that was refitted is read again."""
    saved = SavedModel(folder)
    if not isinstance(saved.entry, OwnEntry):
        return _restore(saved)
    model: Model[Any] = run_own_code(f"{saved.name} cannot be restored", saved.entry.source, _restore, saved)
    check_every_answer(saved.name, model, saved.entry.source)
    return model


def _restore(saved: SavedModel) -> Model[Any]:
    model = _create(saved.name, saved.entry, saved.domain, saved.info["settings"])
    with np.load(saved.folder / _STATE_FILE) as state:
        model.restore(dict(state))
    return model

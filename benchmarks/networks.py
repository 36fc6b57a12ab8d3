"""Training and scoring among thousands of locations."""

import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

import mobility_core as mc
from benchmarks.exports import init, write_csv
from benchmarks.timing import Row, command, row, timed
from mobility_core.models.base import Predictor, Run
from mobility_core.models.networks.lstm import LstmSettings
from mobility_core.models.paired import Corpus
from mobility_core.models.ranking import best
from mobility_core.models.store import create
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries, Traces

USERS = 90_000  # with every location kept, these reach about 5,900 locations
EVERY_LOCATION = {"min_events": 1, "min_users": 1, "resolution_km": 0.5}


def training(quick: bool) -> list[Row]:
    """The rival's time is that to the end of its best epoch. Ours is a whole fit, with the first budget that does as
    well on the same validation windows: the budgets double from an eighth of an epoch."""
    data = mc.prepare(*mc.simulate(300 if quick else USERS), discretize=EVERY_LOCATION)
    traces, domain = data.dataset.training_traces(), data.dataset.domain
    last, held_out = (traces.examples(domain.window, split) for split in (TRAIN, VALIDATION))
    (target, seconds), theirs = timed(lambda: _stock_fit(domain, traces, last, held_out, 1 if quick else 30))

    rows = []
    for name in ("lstm", "journey"):
        for epochs in [0.1] if quick else 2.0 ** np.arange(-3, 4):
            model = create(name, domain, {"max_epochs": epochs})
            ours = timed(partial(model.fit, traces, Run(name)))[1]
            predicted = best(model, Queries.of(traces, held_out), 1).locations[:, 0]
            reached = (predicted == traces.location[held_out + 1]).mean()
            if reached >= target:
                break
        work = f"Train {name} to {target:.4f} ({reached:.4f} in {epochs:g} epochs), "
        work += f"{len(last):,} windows, {domain.size:,} locations"
        rows.append(
            row(work, ours, "Keras fit", replace(theirs, seconds=seconds), None if quick else reached >= target)
        )
    return rows


def _stock_fit(domain: Domain, traces: Traces, last: Any, held_out: Any, epochs: int) -> tuple[float, float]:
    """The best validation accuracy, and the seconds until then."""
    size, started, ends = LstmSettings(), time.perf_counter(), []
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Embedding(domain.size, size.embedding),
            keras.layers.LSTM(size.units, return_sequences=True),
            keras.layers.LSTM(size.units),
            keras.layers.Dropout(size.dropout),
            keras.layers.Dense(domain.size),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(size.learning_rate), loss, metrics=["accuracy"])
    callbacks = [
        keras.callbacks.EarlyStopping("val_accuracy", min_delta=0.002, patience=1),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: ends.append(time.perf_counter() - started)),
    ]
    train, validation = ((traces.windows(rows, domain.window), traces.location[rows + 1]) for rows in (last, held_out))
    fitted = model.fit(*train, 512, epochs, verbose=0, callbacks=callbacks, validation_data=validation)
    accuracy = fitted.history["val_accuracy"]
    return max(accuracy), ends[int(np.argmax(accuracy))]


def scoring(quick: bool) -> list[Row]:
    """The same result means the same location in at least 99.9% of the rows, since rounding may turn a near tie."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = mc.prepare(*mc.simulate(300 if quick else USERS), discretize=EVERY_LOCATION)
        bundle = mc.train("lstm", data, max_epochs=0.2).save(folder / "bundle").folder
        events, cells, count = write_csv(folder / "export", 100 if quick else 185_000, seed=1, events_a_user=12)
        workspace = init(folder, ["--demo"])
        command(workspace, "mobility", "models")  # makes the store
        options = ("--model", bundle, "--as-of", "last-seen", "--out", folder / "ours.parquet")
        ours = command(workspace, "mobility", "score", events, *options)
        script = Path(__file__).with_name("rival_score.py")
        theirs = command(folder, sys.executable, script, events, cells, bundle / "model", "theirs.parquet")
        own, other = (pd.read_parquet(folder / f"{side}.parquet") for side in ("ours", "theirs"))
    both = own[own["status"] == "ok"].merge(other, "outer", ["user_id", "rank"])
    same = (both["location_x"] == both["location_y"]).mean() >= 0.999
    work = (
        f"mobility score, {own['user_id'].nunique():,} users, {count:,} events, {data.dataset.domain.size:,} locations"
    )
    return [row(work, ours, "pandas, Keras predict and a sort", theirs, same)]


def paper_sizes(quick: bool) -> list[Row]:
    """Each preset builds, takes three steps of 32 windows, and gives the same answers after saving and reloading."""
    size, random = 5_903, np.random.default_rng(0)
    domain = Domain(random.uniform(38, 46, size), random.uniform(8, 16, size), ("A", "B"), Clock("UTC", 60, 0), 6)
    paths, zeros = random.integers(size, size=(112, 7)).astype(np.int32), np.zeros(112, np.int64)
    user = np.repeat(np.arange(112), 7)
    traces = Traces.from_rows(user, user, user % 2, np.tile(np.arange(7), 112), paths.ravel(), user >= 96)
    pairs = Pairs((0, 1), zeros, zeros, zeros, zeros, zeros, paths, paths, paths)
    settings = {"preset": None if quick else "paper", "batch_size": 32, "max_epochs": 1}
    lessons = {"lstm": traces, "encdec": Corpus(pairs[:96], pairs[96:], lambda: paths)}

    def answer(model: Any) -> np.ndarray:
        if isinstance(model, Predictor):
            return model.probabilities(Queries.of(traces, np.arange(8)))
        return model.translate(pairs[:8].sources).probabilities

    def exercise(name: str) -> tuple[int, bool]:
        model = create(name, domain, settings)
        model.fit(lessons[name], Run(name))
        before, count = answer(model), model.network.count_params()
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder) / "state.npz", **model.state())
            model = create(name, domain, settings)
            model.restore(dict(np.load(Path(folder) / "state.npz")))
        return count, np.allclose(before, answer(model))

    rows = []
    for name in lessons:
        (count, same), cost = timed(partial(exercise, name))
        rows.append(row(f"Build, train, save and reload {name}, {count:,} weights", cost, same=same))
    return rows

"""Translation at the paper's volume, 913,000 pairs among 5,903 locations, on random walks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks.timing import Cost, Row, row, timed
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.execution.shards import shard_name
from mobility_core.files import write_json
from mobility_core.models.paired import train_translator
from mobility_core.models.store import train_predictor
from mobility_core.places import geometry
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import link
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Split, Translation
from mobility_core.traces.split import SPLITS, TEST, Splitter

PAIR, HORIZON, STEPS, NEIGHBOURS = ("NL", "DE"), 6, 24, 40
TRANSLATION = Translation(pairs=(PAIR,), horizon=HORIZON)


def write_walks(folder: Path, quick: bool) -> Dataset:
    """Walkers of two groups, who stay half of the time and else go to a popular neighbour or, seldom, far away."""
    size, users = (300, 3_000) if quick else (5_903, 117_000)
    random, clock = np.random.default_rng(0), Clock("UTC", 60, 0)
    lat, lon, appeal = random.uniform(38, 46, size), random.uniform(8, 16, size), 1 / (np.arange(size) + 5)
    points = geometry.points(lat, lon)
    near = KDTree(points).query(points, 1 + NEIGHBOURS)[1][:, 1:]
    shares = np.cumsum(appeal[near], axis=1) / appeal[near].sum(axis=1, keepdims=True)
    paths = random.choice(size, (users, STEPS), p=appeal / appeal.sum())
    for step in range(1, STEPS):
        here, luck = paths[:, step - 1], random.random(users)
        neighbour = near[here, (shares[here, :-1] < random.random((users, 1))).sum(axis=1)]
        paths[:, step] = np.select([luck < 0.5, luck < 0.98], [here, neighbour], paths[:, step])

    user = np.repeat(np.arange(users), STEPS)
    step = (480_000 + random.integers(24, size=(users, 1)) + np.arange(STEPS)).ravel()
    split = np.array(SPLITS)[Splitter(Split(), (0, 0)).draw(user)]
    rows = {"user": user, "trip": 0, "time": clock.start(step), "location": paths.ravel().astype(np.int32)}
    (folder / "sequences").mkdir()
    pd.DataFrame(rows | {"group": np.array(PAIR)[user % 2], "split": split}).to_parquet(
        folder / "sequences" / shard_name(0)
    )
    pd.DataFrame({"lat": lat, "lon": lon}).to_parquet(folder / "locations.parquet")
    summary = {"settings": {}, "clock": asdict(clock), "cuts": [0, 0], "examples": dict.fromkeys(SPLITS, 1)}
    summary |= {"steps": [int(step.min()), int(step.max())], "training_checksum": "0"}
    write_json(folder / "dataset.json", summary | {"groups": dict.fromkeys(sorted(PAIR), users // 2)})
    return Dataset(folder)


@contextmanager
def linked_walks(quick: bool) -> Iterator[tuple[Dataset, Links]]:
    with tempfile.TemporaryDirectory() as folder:
        dataset = write_walks(Path(folder), quick)
        yield dataset, link(dataset, TRANSLATION, dataset.folder / "links")


def linking(quick: bool) -> list[Row]:
    """The rival finds the closest radius in memory, and writes nothing."""

    def with_pandas(dataset: Dataset) -> pd.DataFrame:
        steps = dataset.sequences()
        later = steps.groupby(["user", "trip"])["time"].shift(-HORIZON)
        windows = steps[later - steps["time"] == pd.Timedelta(hours=HORIZON)]
        paths = steps["location"].to_numpy()[windows.index.to_numpy()[:, None] + np.arange(1 + HORIZON)]
        windows = windows.assign(radius=geometry.radius_of_gyration_km(dataset.domain.points, paths))
        sources, targets = (windows[windows["group"] == group].sort_values("radius") for group in PAIR)
        keys = ["location", "time", "split"]
        targets = targets[[*keys, "radius"]].assign(closest=targets["radius"])
        pairs = pd.merge_asof(sources, targets, on="radius", by=keys, direction="nearest")
        return pairs.dropna(subset="closest").sort_values(["user", "time"])

    with linked_walks(quick) as (dataset, _):
        links, ours = timed(lambda: link(dataset, TRANSLATION, dataset.folder / "timed"))
        found, theirs = timed(lambda: with_pandas(dataset))
        pairs = links.read(PAIR)
        own, other = (geometry.radius_of_gyration_km(dataset.domain.points, p) for p in (pairs.source, pairs.target))
    gaps = (found["radius"] - found["closest"]).abs()
    same = len(gaps) == len(pairs) and np.allclose(np.abs(own - other), gaps, atol=1e-5)
    return [row(f"Link {len(pairs):,} pairs", ours, "pandas merge_asof", theirs, same)]


def baselines(quick: bool) -> list[Row]:
    """Fit each, and evaluate it on the validation and test pairs."""
    with linked_walks(quick) as (dataset, links):

        def run(name: str) -> None:
            folder = dataset.folder / name
            if name == "stay":
                saved = train_predictor(name, dataset, None, folder)
            else:
                saved = train_translator(name, dataset, links, PAIR, None, folder)
            evaluate_translation(dataset, links, PAIR, {name: saved}, 16)

        costs = {name: timed(partial(run, name))[1] for name in ("stay", "marginal", "cp", "hs", "mt", "hmm")}
        count = sum(links.counts[PAIR].values())
    costs["all baselines"] = Cost(sum(c.seconds for c in costs.values()), max(c.peak_gib for c in costs.values()))
    return [row(f"Fit and evaluate {name}, {count:,} pairs", value) for name, value in costs.items()]


def hmm(quick: bool) -> list[Row]:
    """Both decode the same traces, picked from all over the test pairs. Neither's tables are built on the clock."""
    with linked_walks(quick) as (dataset, links):
        model = train_translator("hmm", dataset, links, PAIR, None, dataset.folder / "hmm").model
        pairs = links.read(PAIR, TEST)
    sources = pairs[:: len(pairs) // 64].sources[:64]
    model.translate(sources[:1])
    dense, symbols = model.dense, model.symbols(sources.locations)
    (paths, _), ours = timed(lambda: model.translate(sources))
    states, theirs = timed(lambda: dense.predict(symbols, [1 + HORIZON] * len(sources)))

    def likelihood(states: np.ndarray) -> np.ndarray:
        moves = dense.transmat_[states[:, :-1], states[:, 1:]]
        return np.log(moves * dense.emissionprob_[states[:, 1:], sources.locations[:, 1:]]).sum(axis=1)

    own = likelihood(np.column_stack([sources.locations[:, 0], paths]))
    same = np.allclose(own, likelihood(states.reshape(len(sources), -1)), rtol=0, atol=1e-4)
    work = f"Decode {len(sources)} traces with hmm, {model.domain.size:,} states"
    return [row(work, ours, "hmmlearn's dense Viterbi", theirs, same)]


def encdec(quick: bool) -> list[Row]:
    """Greedy decoding with the same weights. The rival carries the decoder's state too, and predicts in large batches.

    The same result means at least 99.9% of the steps, since rounding may turn a near tie.
    """
    import keras

    with linked_walks(quick) as (dataset, links):
        settings = {"max_epochs": 0.1, "decoding": "greedy"}
        model = train_translator("encdec", dataset, links, PAIR, settings, dataset.folder / "encdec").model
        sources = links.read(PAIR, TEST).sources[:20_000]

    window, previous = keras.Input((1 + HORIZON,), dtype="int32"), keras.Input((), dtype="int32")
    before = [keras.Input((model.settings.units,)) for _ in range(2)]
    output, after = model.decoder.cell(model.target_embedding(previous), before)
    softmax = keras.layers.Dense(model.domain.size, activation="softmax")
    encoder = keras.Model(window, model.encoder(model.source_embedding(window))[1:])
    decoder = keras.Model([previous, *before], [softmax(output), *after])
    softmax.set_weights([model.softmax.kernel.numpy().T, model.softmax.bias.numpy()])

    def step_by_step(windows: np.ndarray) -> np.ndarray:
        state, path = encoder.predict(windows, batch_size=1024, verbose=0), [windows[:, 0]]
        for _ in range(HORIZON):
            probabilities, *state = decoder.predict([path[-1], *state], batch_size=1024, verbose=0)
            path.append(probabilities.argmax(axis=1).astype(np.int32))
        return np.column_stack(path[1:])

    model.translate(sources[:2_000])
    step_by_step(sources.locations[:2_000])
    (paths, _), ours = timed(lambda: model.translate(sources))
    expected, theirs = timed(lambda: step_by_step(sources.locations))
    work = f"Translate {len(sources):,} windows with encdec, {model.domain.size:,} locations"
    same, beams = bool((paths == expected).mean() >= 0.999), model.settings.beams
    model.decode(sources.locations[:10], beams)
    return [
        row(f"{work}, greedy", ours, "Keras predict, step by step", theirs, same),
        row(f"{work}, {beams} beams", timed(lambda: model.decode(sources.locations, beams))[1]),
    ]
